"""The evidence store: every request, reply and decision of a run, in one SQLite file."""
