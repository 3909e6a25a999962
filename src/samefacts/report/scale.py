"""The one scale that every chart is drawn on."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

_MOST_STEPS = 5
_LABEL_ROOM = 7


@dataclass(frozen=True)
class Axis:
    """An axis with round ends. Places on it are percentages, so a chart fits any width."""

    ticks: tuple[float, ...]

    @classmethod
    def around(cls, values: Iterable[float | None]) -> Self:
        known = [value for value in values if value is not None and math.isfinite(value)] or [0.0]
        low, high = min(known), max(known)
        reach = max(high - low, 0.01)
        unit = 10.0 ** math.floor(math.log10(reach / _MOST_STEPS))
        step = next(unit * times for times in (1, 2, 5, 10) if unit * times * _MOST_STEPS >= reach - 1e-9)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls(tuple(round(index * step, 10) for index in range(first, max(last, first + 1) + 1)))

    def at(self, value: float, *, upwards: bool = False) -> str:
        along = self.along(value)
        return f"{100 - along if upwards else along:.1f}%"

    def width(self, low: float, high: float) -> str:
        return f"{max(self.along(high) - self.along(low), 1):.1f}%"

    def along(self, value: float) -> float:
        return 100 * min(max((value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 0), 1)


def point_labels(
    across: Axis, up: Axis, xs: Iterable[float], ys: Iterable[float]
) -> dict[tuple[float, float], list[int]]:
    """Number points from 1. Those too close to label apart share the label of the highest."""
    labels: dict[tuple[float, float], list[int]] = {}
    for number, point in sorted(enumerate(zip(xs, ys, strict=True), 1), key=lambda entry: -entry[1][1]):
        here = across.along(point[0]), up.along(point[1])
        near = ((x, y) for x, y in labels if math.dist(here, (across.along(x), up.along(y))) < _LABEL_ROOM)
        labels.setdefault(next(near, point), []).append(number)
    return labels
