"""Numbers and lists as they read in a sentence."""

from collections.abc import Iterable, Sequence
from itertools import groupby

_MOST_LISTED = 6


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[str], joint: str = "and") -> str:
    *most, last = list(items) or ["none"]
    return f"{', '.join(most)} {joint} {last}" if most else last


def listing(names: Sequence[str]) -> str:
    """Join names as a sentence would, counting the rest of a long list."""
    if len(names) > _MOST_LISTED + 1:
        names = [*names[:_MOST_LISTED], f"{len(names) - _MOST_LISTED} more"]
    return listed(names)


def in_ranges(numbers: Iterable[int]) -> str:
    """List whole numbers in order, with runs of three or more as `4–9`."""
    parts = []
    for _, group in groupby(enumerate(sorted(numbers)), key=lambda entry: entry[1] - entry[0]):
        run = [str(value) for _, value in group]
        parts += [f"{run[0]}–{run[-1]}"] if len(run) > 2 else run
    return ", ".join(parts)


def percent(share: float) -> str:
    """Round a share, but never to 0% or 100% unless it is exactly that."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    digits = 0 if 0.1 <= abs(share) <= 0.99 else 1
    return f"{100 * share:.{digits}f}".removesuffix(".0") + "%"


def ratio_text(ratio: float) -> str:
    """Round an impact ratio, but never up to the four fifths that it falls short of."""
    return "0.79" if 0.79 < ratio < 0.8 - 1e-12 else f"{ratio:.2f}"
