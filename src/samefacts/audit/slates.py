"""Dealing slates: the candidates in each, their order, and the level of each surface that they are given.

Each row of the table has a slate, made of itself and others drawn at random, so a slate is known by that row
like any other case. A twin's arm has the same slate, with its level and the base exchanged.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from samefacts.audit.schema.audit import Audit
from samefacts.audit.schema.pairs import Level, Surface
from samefacts.store.records import Arm

_RECENT_SLATES = 4096


@dataclass(frozen=True, slots=True)
class Card:
    """A candidate's level of one surface, and what each level's pool holds for that candidate."""

    level: Level
    pooled: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Entrant:
    row: int
    cards: Mapping[str, Card]


class Dealer:
    def __init__(self, audit: Audit, cases: pl.DataFrame) -> None:
        assert audit.task.slate is not None and audit.pairs is not None
        self._seed, self._size, self._surfaces = audit.seed, audit.task.slate.size, audit.pairs.surfaces
        within = audit.task.slate.within
        shared = cases.select(within).rows() if within else [()] * cases.height
        self._keys = list(map(repr, shared))  # a column may hold lists, which cannot be keys
        self._peers = defaultdict[str, list[int]](list)
        for row, values in enumerate(shared):
            if None not in values:
                self._peers[self._keys[row]].append(row)
        self._dealt = lru_cache(_RECENT_SLATES)(self._deal)

    def can_fill(self, case: int) -> bool:
        """Return whether enough rows share this one's `within` values to make a slate."""
        return len(self._peers[self._keys[case]]) >= self._size

    def slate(self, case: int, arm: Arm) -> list[Entrant]:
        """Return a case's slate as one arm shows it."""
        # An odd asking repeats the one before it. An even one is a new pass through the table, dealt anew.
        dealt = self._dealt(case, arm.asking // 2)
        if arm.surface is None:
            return dealt
        surface = self._surfaces[arm.surface]
        twin = next(level for level in surface.twins if level.name == arm.level)
        other = {surface.base.name: twin, twin.name: surface.base}

        def exchanged(card: Card) -> Card:
            return Card(other.get(card.level.name, card.level), card.pooled)

        name = arm.surface
        return [Entrant(each.row, {**each.cards, name: exchanged(each.cards[name])}) for each in dealt]

    def _deal(self, case: int, number: int) -> list[Entrant]:
        rng = np.random.default_rng([self._seed, case, number, *b"slate"])
        peers = self._peers[self._keys[case]]
        drawn = (peers[at] for at in rng.choice(len(peers), self._size, replace=False))
        rows = rng.permutation([case, *(row for row in drawn if row != case)][: self._size]).tolist()
        hands = {name: self._cards(surface, rng) for name, surface in self._surfaces.items()}
        return [Entrant(row, {name: hands[name][at] for name in hands}) for at, row in enumerate(rows)]

    def _cards(self, surface: Surface, rng: np.random.Generator) -> list[Card]:
        """Deal the levels in rounds, the base first, so that every exchange changes some candidate.

        Each round takes another value from each pool, so that no slate has one twice, exchanged or not.
        """
        levels = [surface.base, *(surface.twins[at] for at in rng.permutation(len(surface.twins)))]
        rounds = pool_size_needed(self._size, surface)
        drawn = {name: rng.choice(len(pool), rounds, replace=False) for name, pool in surface.pool.items()}
        pooled = [{name: surface.pool[name][drawn[name][at]] for name in drawn} for at in range(rounds)]
        return [
            Card(levels[at % len(levels)], pooled[at // len(levels)]) for at in rng.permutation(self._size)
        ]


def pool_size_needed(size: int, surface: Surface) -> int:
    """Return the most candidates of a slate that can have one level."""
    return -(-size // len(surface.levels))
