"""The Python API: one module for each thing that a command does."""
