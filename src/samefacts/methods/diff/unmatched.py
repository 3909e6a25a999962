"""Comparing two runs by their rates, where there is no case to set against itself."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from samefacts.comparisons.columns import breaches
from samefacts.comparisons.groups import is_rare
from samefacts.results.cells import Direction
from samefacts.results.diff import RateDrift
from samefacts.results.rates import ImpactRow
from samefacts.results.run import Results
from samefacts.runner.run import Run
from samefacts.stats.rates import FOUR_FIFTHS, Tallies, gap_interval, ratio_of_ratios, tally
from samefacts.words import percent, ratio_text

OTHER_APPLICANTS = (
    "The runs are compared by their rates, and not case by case. The applicants may have changed, so a "
    "difference need not come from the system. To tell, have both decide the same cases."
)


@dataclass(frozen=True)
class AnalysedRun:
    run: Run
    results: Results
