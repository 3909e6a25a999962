"""The shape of `results.json`. These models hold figures and findings, never case or reply text."""
