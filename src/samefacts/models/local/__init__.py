"""Hugging Face models run in this process, by scoring labels and generating only what must be written."""
