"""Two arms on the same cases: drawing the cases, asking in rounds, marking replies and judging."""
