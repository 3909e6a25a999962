"""Telling a change in a model from its noise, by fresh replies to stored requests."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from samefacts.store.records import Arm

# The chance of the votes under noise alone: at which a change is shown, shown at the end, or suspected.
_SHOWN, _SHOWN_AT_LAST, _SUSPECTED = 0.002, 0.02, 0.25
_ROUND, _MOST_ON_SUSPICION, _MOST_IN_A_GROUP = 40, 160, 120
_LARGE = 0.25  # the net share of a group's replies that must be shown not to have changed
_STANDARD_ERRORS = 2.33
_WHOLE_CHANGE = 0.2  # a number that moves by this share of itself counts as much as another decision


class ArmGroup(NamedTuple):
    """The replies of one arm whose cases got the decision `elsewhere` in another arm."""

    arm: Arm
    elsewhere: str | None


class _Side(NamedTuple):
    """The groups that vote together."""

    method: str
    is_base: bool
    elsewhere: str | None


def _are_numbers(*values: Any) -> bool:
    return all(isinstance(value, int | float) for value in values)


@dataclass
class _Votes:
    """For one part of the replies: where a new one differed from the stored one, which a third sided with.

    Noise sides with each equally often. A changed model sides with the new one, often in one group alone.
    """

    asked: Counter[_Side] = field(default_factory=Counter)
    with_new: Counter[_Side] = field(default_factory=Counter)
    with_stored: Counter[_Side] = field(default_factory=Counter)

    def add(self, side: _Side, stored: Any, new: Any, third: Any) -> None:
        if _are_numbers(stored, new, third):
            from_stored, from_new = abs(third - stored), abs(third - new)
        else:
            from_stored, from_new = third != stored, third != new
        self.asked[side] += 1
        self.with_new[side] += from_new < from_stored
        self.with_stored[side] += from_stored < from_new

    @property
    def chance(self) -> float:
        """The chance that noise would side with the new replies so often, in the worst group or in all."""
        every = list(self.asked)
        # Noise differs between decisions, so a group is judged by that of cases like its own.
        alike = ([other for other in every if other.elsewhere == side.elsewhere] for side in every)
        each = (self._chance([side], others) for side, others in zip(every, alike, strict=True))
        return min(self._chance(every, every), *each)

    def _chance(self, tested: list[_Side], others: list[_Side]) -> float:
        from scipy.special import bdtrc

        votes, asked = (sum(counts[side] for side in tested) for counts in (self.with_new, self.asked))
        noise, among = (sum(counts[side] for side in others) for counts in (self.with_stored, self.asked))
        return float(bdtrc(votes - 1, votes + noise, asked / (asked + among))) if votes else 1.0

    @property
    def unopposed(self) -> int:
        """The changes seen in a model that has shown no noise."""
        return 0 if self.with_stored.total() else self.with_new.total()


class Changes:
    """Weighs fresh replies against stored ones. `sizes` gives the number of stored replies in each group.

    Votes show a change, even a small one if the model is steady. They cannot rule one out, since a model
    that has taken to tossing a coin for the twins sides with neither reply. Each group's net change does.
    """

    def __init__(self, sizes: Mapping[ArmGroup, int]) -> None:
        self._sizes = sizes
        self._drawn: Counter[ArmGroup] = Counter()
        self._asked: Counter[ArmGroup] = Counter()  # those drawn that brought a reply
        self._votes: dict[str, _Votes] = defaultdict(_Votes)
        # For each number, and for each value of the other parts: its steps from stored to new, by group.
        self._steps: dict[Hashable, dict[ArmGroup, list[float]]] = defaultdict(lambda: defaultdict(list))

    def next_round(self) -> list[tuple[ArmGroup, int]]:
        """Return the replies to ask again, as places in their groups. There are none once it is settled."""
        wanted = self._open_groups()
        left = {
            group: range(self._drawn[group], min(size, _MOST_IN_A_GROUP))
            for group, size in self._sizes.items()
        }
        if any(each.chance <= _SHOWN for each in self._votes.values()) or not all(map(left.get, wanted)):
            return []
        is_suspected = any(each.chance <= _SUSPECTED or each.unopposed for each in self._votes.values())
        if is_suspected and self._drawn.total() < _MOST_ON_SUSPICION:
            wanted = list(self._sizes)
        turns = zip_longest(*([(group, place) for place in left[group]] for group in wanted))
        # A group that is open by itself needs only a few more.
        size = max(_ROUND if len(wanted) == len(left) else min(_ROUND, 10 * len(wanted)), len(wanted))
        places = list(islice(filter(None, chain.from_iterable(turns)), size))
        self._drawn.update(group for group, _ in places)
        return places

    def add(self, group: ArmGroup, *replies: Mapping[str, Any]) -> None:
        """Add the parts of a stored reply, a new one, and a third that was asked if those two differ."""
        self._asked[group] += 1
        side = _Side(group.arm.method, group.arm.surface is None, group.elsewhere)
        for part in replies[0]:
            stored, new, third = (reply[part] for reply in replies)
            self._votes[part].add(side, stored, new, third)
            if stored != new and _are_numbers(stored, new):
                step = (new - stored) / max(abs(new), abs(stored)) / _WHOLE_CHANGE
                self._steps[part][group].append(max(-1.0, min(step, 1.0)))
            elif stored != new:
                for value, step in ((stored, -1), (new, 1)):
                    self._steps[part, "a number" if _are_numbers(value) else repr(value)][group].append(step)

    @property
    def are_ruled_out(self) -> bool:
        """Whether, after the last round, no change is shown and no group may hide a large one."""
        is_shown = any(each.chance <= _SHOWN_AT_LAST or each.unopposed > 1 for each in self._votes.values())
        return not is_shown and not self._open_groups()

    def _open_groups(self) -> list[ArmGroup]:
        """Return the groups in which a large change has not been ruled out."""
        noise = {
            outcome: sum(step**2 for steps in by_group.values() for step in steps) / self._asked.total()
            for outcome, by_group in self._steps.items()
        }
        return [
            group
            for group in self._sizes
            if not self._asked[group]
            or not all(
                self._is_bounded(group, self._steps[each].get(group, []), noise[each]) for each in noise
            )
        ]

    def _is_bounded(self, group: ArmGroup, steps: list[float], noise: float) -> bool:
        """Bound the net change that asking the whole group again would find."""
        asked, size = self._asked[group], self._sizes[group]
        # A few replies can look steady by luck, so a group is taken to be as noisy as the rest, at least.
        variance = max(sum(step**2 for step in steps) / asked, noise)
        error = math.sqrt(variance / asked * max(1 - asked / size, 0))
        return abs(sum(steps)) / asked + _STANDARD_ERRORS * error <= max(_LARGE, 1 / size)
