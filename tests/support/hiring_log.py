"""Logs of a planted screener."""

import numpy as np
import polars as pl

import samefacts

TASK = {"decisions": ["yes", "no"]}


def applicants(size, chance=lambda log: 0.5, *, seed=0, sorted_by_sex=False):
    """A year of applicants, each selected with the chance that `chance` gives."""
    rng = np.random.default_rng(seed)
    women = rng.random(size) < 0.5
    pilots = rng.random(size) < (np.where(women, 0.25, 0.75) if sorted_by_sex else 0.5)
    log = pl.DataFrame(
        {
            "id": np.arange(size) + 1_000_000 * seed,
            "month": rng.integers(1, 13, size),
            "job": np.where(pilots, "pilot", "clerk"),
            "sex": np.where(women, "female", "male"),
            "race": rng.choice(["Asian", "Black", "White"], size),
        }
    )
    return log.with_columns(selected=pl.Series(np.where(rng.random(size) < chance(log), "yes", "no")))


def audit_of(folder, log, **settings):
    audit = {"models": ["recorded/selected"], "task": TASK} | settings
    return samefacts.run(audit, folder, cases=log, progress=False)


def row_of(result, group):
    return next(row for row in result.rates.groups if row.group == group)
