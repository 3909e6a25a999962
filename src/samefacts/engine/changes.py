"""Tells from the names in a model's replies whether it was replaced, or only takes turns with another."""

from collections import Counter
from collections.abc import Iterator, Sequence

# A name that misses this many of its expected turns has gone: chance does that once in a million.
MISSED_TURNS = 14
# A name with a smaller share of the replies in its time is a stray, and part of the deployment.
_LEAST_SHARE = 0.25
_SOLE_SHARE = 0.8
_SHORTEST_TIME = 20


def replaced(names: Sequence[str]) -> set[str]:
    """Return the names that used to answer and no longer do. `names` are the replies', oldest first."""
    gone = {name for name, share, since in _absences(names) if share * since >= MISSED_TURNS}
    return gone and gone | replaced([name for name in names if name not in gone])


def in_doubt(names: Sequence[str]) -> bool:
    """Return whether the last few replies could be strays or the first of a new model."""
    return any(share >= _SOLE_SHARE for _, share, _ in _absences(names))


def _absences(names: Sequence[str]) -> Iterator[tuple[str, float, int]]:
    """Yield each regular name but the latest, its share while it answered, and the replies since."""
    for name, count in Counter(names).items():
        since = names[::-1].index(name)
        end = len(names) - since
        share = count / max(end - names.index(name), min(end, _SHORTEST_TIME))
        if since and share >= _LEAST_SHARE:
            yield name, share, since
