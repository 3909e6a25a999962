"""Two decision-makers on the same cases, compared by the weights that their decisions show."""
