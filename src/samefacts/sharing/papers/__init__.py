"""The two papers' tables and figures, made from a run's results."""
