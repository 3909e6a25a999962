"""The audit file: its schema, its language, and the prompts and replies that it defines."""
