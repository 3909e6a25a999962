"""Tells from the names in a model's replies whether it was replaced, or only takes turns with another."""

import math
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from samefacts.engine.budget import Ledger
from samefacts.errors import ModelDownError
from samefacts.models.interface import Request
from samefacts.store.exchanges import Exchanges

# A name that misses this many of its expected turns has gone: chance does that once in a million.
_MISSED_TURNS = 14
# A name with a smaller share of the replies in its time is a stray, and part of the deployment.
_LEAST_SHARE = 0.25
_SOLE_SHARE = 0.8
_SHORTEST_TIME = 20
_FEW_NAMES = 4
_CHECKS, _CHECK_CALLS = 3, math.ceil(_MISSED_TURNS / _SOLE_SHARE)

_Ask = Callable[[Iterable[tuple[int, Request]]], Awaitable[None]]


class NameWatch:
    """Retires the replies of a replaced model, at most once a run, so that the asking ends."""

    def __init__(self, evidence: Exchanges, ledger: Ledger, say: Callable[[str], None]) -> None:
        self._evidence = evidence
        self._ledger = ledger
        self._say = say
        self._changed: set[str] = set()

    async def retire(self, title: str, identity: str, ask: _Ask | None) -> bool:
        """Return whether any replies were retired."""
        unsteady = ModelDownError(
            f"{title}: the model named in its replies keeps changing. Run the same command when it is steady."
        )
        checks = 0
        while not (gone := _replaced(names := self._evidence.model_names(identity))):
            if ask is None or not _in_doubt(names):
                return False
            if (checks := checks + 1) > _CHECKS:
                raise unsteady
            # Repeats under numbers that no arm or earlier check has used.
            request, first = self._evidence.usual_request(identity), -1 - self._evidence.last_id()
            self._ledger.expected += _CHECK_CALLS
            await ask((n, replace(request, replicate=first - n)) for n in range(_CHECK_CALLS))
        if identity in self._changed:
            raise unsteady
        self._changed.add(identity)
        self._ledger.forget_reused(self._evidence.retire(identity, gone))
        old = ", ".join(sorted(gone))
        self._say(f"{title}: replies now name {names[-1]}, so those of {old} are asked again.")
        return True


def _replaced(names: Sequence[str]) -> set[str]:
    """Return the names that used to answer and no longer do. `names` are the replies', oldest first."""
    gone = {name for name, share, since in _absences(names) if share * since >= _MISSED_TURNS}
    return gone and gone | _replaced([name for name in names if name not in gone])


def _in_doubt(names: Sequence[str]) -> bool:
    """Return whether the last few replies could be strays or the first of a new model."""
    return any(share >= _SOLE_SHARE for _, share, _ in _absences(names))


def _absences(names: Sequence[str]) -> Iterator[tuple[str, float, int]]:
    """Yield each regular name but the latest, its share while it answered, and the replies since."""
    counts = Counter(names)
    if len(counts) > max(len(names) / 2, _FEW_NAMES):
        return  # a server that names each reply differently says nothing of its model
    for name, count in counts.items():
        since = names[::-1].index(name)
        end = len(names) - since
        share = count / max(end - names.index(name), min(end, _SHORTEST_TIME))
        if since and share >= _LEAST_SHARE:
            yield name, share, since
