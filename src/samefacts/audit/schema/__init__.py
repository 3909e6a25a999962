"""The settings of the audit file, a module for each section."""
