"""One script for each synthetic scenario. `init` copies it beside the audit file, for users to change."""
