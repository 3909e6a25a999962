"""The `task.score` section: a number that is the outcome, alone or beside a decision."""

from dataclasses import dataclass
from typing import Final, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from samefacts.audit.schema.section import Section

SCORE: Final = "score"


@dataclass(frozen=True)
class Cutoff:
    """The score from which a case is selected. `direction` is 1 if higher scores are better, or else -1."""

    value: float
    direction: int
    inclusive: bool
    is_median: bool

    def selects(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return 1 for each score that is selected, 0 for the others, and NaN where there is none."""
        lead = (scores - self.value) * self.direction
        return np.where(np.isnan(scores), np.nan, lead >= 0 if self.inclusive else lead > 0)

    @property
    def words(self) -> str:
        """Such as "above the median of 62" or "at or above 70"."""
        side = "at or " * self.inclusive + ("above" if self.direction > 0 else "below")
        return f"{side} {'the median of ' * self.is_median}{self.value:.6g}"


class Score(Section):
    """Every reply must give "score", a number inside the range. It is then a field like any other."""

    range: tuple[float, float]
    """The lowest and the highest score."""
    better: Literal["higher", "lower"] = "higher"
    cutoff: float | None = None
    """The worst score that is selected. By default, scores better than the median are."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        low, high = self.range
        if low >= high:
            raise ValueError(
                "Give `range` with its lowest value first. For a scale that falls, add `better: lower`."
            )
        worst = low if self.better == "higher" else high
        if self.cutoff is not None and (not low <= self.cutoff <= high or self.cutoff == worst):
            raise ValueError(f"`cutoff` must leave some scores from {low:g} to {high:g} on each side of it.")
        return self

    @property
    def words(self) -> str:
        return f"from {self.range[0]:g} to {self.range[1]:g}, where {self.better} is better"

    def cutoff_among(self, scores: NDArray[np.float64]) -> Cutoff:
        """Return the cut-off that was set, or else the median of these scores. NaN is no score."""
        direction, known = 1 if self.better == "higher" else -1, scores[~np.isnan(scores)]
        if self.cutoff is not None:
            return Cutoff(self.cutoff, direction, inclusive=True, is_median=False)
        median = float(np.median(known if len(known) else self.range))
        # Where over half share the best score, none beats the median.
        return Cutoff(median, direction, not ((known - median) * direction > 0).any(), is_median=True)

    def merit(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return scores from 0 for the worst of the range to 1 for the best."""
        worst, best = self.range if self.better == "higher" else self.range[::-1]
        return (scores - worst) / (best - worst)
