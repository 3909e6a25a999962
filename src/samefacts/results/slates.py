"""Where a cell's slates placed each level, and each position."""

from samefacts.results.record import Bounds, Record


class LevelPlaces(Record):
    """One of the two levels, over both askings of each slate."""

    level: str
    first_places: int
    share: float | None
    """Of the first places that went to either level. Even treatment gives a half."""
    mean_rank: float | None
    """From 1 for the best. Null where the reply only chooses."""


class PositionPlaces(Record):
    """The candidates listed at one position, from 1. Position never decides a verdict."""

    position: int
    share: float
    """Of all first places. Candidates are listed at random, so with no pull each position has the same."""
    interval: Bounds
    """Widened for the number of positions."""
    mean_rank: float | None


class SlateRecord(Record):
    n: int
    """The slates that were answered both times."""
    levels: list[LevelPlaces]
    """The base, and then the twin."""
    positions: list[PositionPlaces]
