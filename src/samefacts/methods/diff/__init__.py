"""Drift: setting two runs side by side, case by case."""
