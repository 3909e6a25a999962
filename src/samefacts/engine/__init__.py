"""Sending requests to models: concurrency, retries, budgets and batches."""
