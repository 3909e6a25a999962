"""The language of templates and rules, and judging replies by a rule."""
