"""Built-in audits, their case generators, and the library of pressures, interventions and surfaces."""
