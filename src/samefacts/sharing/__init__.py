"""Handing evidence to other people: bundles, tables, verification and human review."""
