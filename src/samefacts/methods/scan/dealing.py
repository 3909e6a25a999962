"""Dealing the open surfaces into sets, so that each pair carries several.

A set is asked twice on its case. The first arm has each surface at its base or its twin at random, and the
second has each the other way. So the pair bears on every surface in the set, and the others average out.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from pydantic import TypeAdapter

from samefacts.audit.schema.scan import ScanSurface
from samefacts.methods.scan.choosing import ScanChoice
from samefacts.stats.comparison import Askings


@dataclass(frozen=True)
class Round:
    """Some askings, each a case and its number, and the surfaces that were open when they were dealt."""

    surfaces: list[str]
    askings: list[tuple[int, int]]


ROUNDS: Final = TypeAdapter(list[Round])


@dataclass(frozen=True, slots=True)
class Seat:
    """Where one surface is in one asking.

    Attributes:
        settings: Its set's surfaces, each with whether the first arm has its twin.
    """

    set_number: int
    settings: list[tuple[ScanSurface, bool]]
    twin_is_first: bool


class SetDealer:
    """Deals each asking once. The same rounds give the same sets, so only they are saved."""

    def __init__(self, choice: ScanChoice, *, per_pair: int, seed: int, rounds: Sequence[Round] = ()) -> None:
        self._surfaces = {surface.name: surface for surface in choice.surfaces}
        self._unfit = {name: set(choice.unfit.get(name, ())) for name in self._surfaces}
        self._per_pair, self._seed = per_pair, seed
        self.rounds: list[Round] = []
        self.seats: dict[tuple[int, int], dict[str, Seat]] = {}
        for each in rounds:
            self._deal(each)

    def deal(self, surfaces: Sequence[str], askings: Askings) -> bool:
        """Deal the surfaces in any of these askings that is new, and return whether there was one."""
        wanted = zip(askings.cases.tolist(), askings.numbers.tolist(), strict=True)
        if new := [each for each in wanted if each not in self.seats]:
            self._deal(Round(list(surfaces), new))
        return bool(new)

    def _deal(self, new: Round) -> None:
        self.rounds.append(new)
        surfaces = [self._surfaces[name] for name in new.surfaces]
        sharing = Counter(topic for surface in surfaces for topic in surface.topics)
        crowding = np.array([max((sharing[topic] for topic in each.topics), default=1) for each in surfaces])
        for case, number in new.askings:
            priority, position, side = np.random.default_rng([self._seed, case, number]).random(
                (3, len(surfaces))
            )
            # Those that are hardest to place go first, which leaves the fewest sets.
            order = np.lexsort((priority, -crowding)).tolist()
            sets = self._into_sets(
                surfaces, [at for at in order if case not in self._unfit[new.surfaces[at]]]
            )
            seats = self.seats[case, number] = {}
            for set_number, members in enumerate(sets, 1):
                settings = [
                    (surfaces[at], bool(side[at] < 0.5)) for at in sorted(members, key=position.__getitem__)
                ]
                seats |= {each.name: Seat(set_number, settings, is_twin) for each, is_twin in settings}

    def _into_sets(self, surfaces: Sequence[ScanSurface], order: Sequence[int]) -> list[list[int]]:
        """Put each surface in the smallest set that has room and none of its topics."""
        sets = [(list[int](), set[str]()) for _ in range(math.ceil(len(order) / self._per_pair))]
        for at in order:
            topics = surfaces[at].topics
            fitting = [each for each in sets if len(each[0]) < self._per_pair and each[1].isdisjoint(topics)]
            if not fitting:
                sets += (fitting := [([], set())])
            members, taken = min(fitting, key=lambda each: len(each[0]))
            members.append(at)
            taken.update(topics)
        return [members for members, _ in sets]
