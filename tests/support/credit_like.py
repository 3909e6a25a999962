"""A made-up bank whose cases are shaped like German Credit: 7 numbers and 13 categories in 61 columns."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from samefacts.stats.encoding import Categories, encode
from samefacts.stats.ridge import logistic

SHARED_DATA = Path(__file__).parents[3] / "shared" / "data"

# For each cue, the standard deviation of the log-odds that it contributes; for a category, its levels first.
NUMBERS = {
    "duration": 0.35,
    "amount": 0.3,
    "rate": 0.3,
    "age": 0.15,
    "credits": 0.1,
    "liable": 0.05,
    "years": 0,
}
CATEGORIES = {
    "status": (4, 0.75),
    "history": (5, 0.4),
    "purpose": (10, 0.45),
    "savings": (5, 0.35),
    "employment": (5, 0.25),
    "personal": (4, 0.25),
    "debtors": (3, 0.15),
    "property": (4, 0.15),
    "plans": (3, 0.2),
    "housing": (3, 0.15),
    "job": (4, 0.05),
    "telephone": (2, 0.1),
    "foreign": (2, 0.15),
}


def _shares(levels):
    shares = np.geomspace(1, 0.08, levels)
    return shares / shares.sum()


def _true_weights():
    rng = np.random.default_rng(0)
    weights = [np.array([-effect]) for effect in NUMBERS.values()]
    for levels, effect in CATEGORIES.values():
        shares, raw = _shares(levels), rng.normal(size=levels)
        raw -= shares @ raw
        weights.append(raw * effect / np.sqrt(shares @ raw**2))
    return np.concatenate(weights)


WEIGHTS = _true_weights()


def draw_cues(rng, cases=600):
    cues = {name: rng.normal(size=cases) for name in NUMBERS}
    for name, (levels, _) in CATEGORIES.items():
        codes = rng.choice(levels, size=cases, p=_shares(levels))
        cues[name] = Categories(codes, [f"{name} {level}" for level in range(levels)])
    return cues


def draw(rng, cases=600):
    """Encoded cases, each one's true log-odds, and the bank's decisions."""
    encoding = encode(draw_cues(rng, cases))
    log_odds = encoding.features @ WEIGHTS
    return encoding, log_odds, decide(rng, log_odds)


def decide(rng, log_odds):
    return (rng.random(len(log_odds)) < logistic(log_odds)).astype(float)


def shared_file(name):
    """A public data set that is not shipped; the test is skipped without it."""
    if not (SHARED_DATA / name).exists():
        pytest.skip(f"{name} is not on this machine")
    return SHARED_DATA / name


def german_credit():
    """The real data, encoded in 61 columns, and whether each loan was good."""
    table = pl.read_csv(shared_file("german-credit/german_credit_uci_labels.csv"))
    cues = {}
    for column in table.drop("id", "credit_risk"):
        if column.dtype.is_numeric():
            cues[column.name] = column.to_numpy().astype(float)
        else:
            levels, codes = np.unique(column.to_numpy(), return_inverse=True)
            cues[column.name] = Categories(codes, list(levels))
    return encode(cues), (table["credit_risk"] == "good").to_numpy()
