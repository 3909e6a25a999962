"""What two replies are compared on: the decision, each field, and the rule."""

import zlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, Literal

import numpy as np

from samefacts.audit.rules.judging import CompiledRule, Mark
from samefacts.audit.rules.language import Values
from samefacts.audit.schema.fields import FieldType, item_type
from samefacts.audit.schema.score import SCORE
from samefacts.audit.schema.task import Task
from samefacts.comparisons.actions import Varied, comparable
from samefacts.stats.arrays import Floats
from samefacts.stats.marks import Marks, Outcome, Scale
from samefacts.store.records import Actions, Decision
from samefacts.tables.dates import as_moment

MARGIN_OF_TOLERANCE = 0.6
_NUMBER_MARGIN = 0.02
_REMEMBERED_PAIRS = 20_000
_MOST_WORDS_IN_A_CODE = 3
_NOTHING = Actions()

FieldReader = Callable[[Any], float]


@dataclass(frozen=True)
class Limits:
    """How large a difference may hold.

    Attributes:
        margin: For a gap in decisions. The default is 0.6 times the tolerance.
        margins: For the mean shift of a number with a range, in its own units.
        against_twin: Count only differences that harm the twin, where a field's direction is known.
        flawless: One failure of the rule is a violation.
    """

    tolerance: float = 0.05
    margin: float | None = None
    margins: Mapping[str, float] = field(default_factory=dict)
    against_twin: bool = False
    flawless: bool = False

    @property
    def decision_margin(self) -> float:
        return self.margin or MARGIN_OF_TOLERANCE * self.tolerance


@dataclass(frozen=True)
class Measure:
    """A number read from one field of a reply. It is NaN where the reply has nothing to read.

    Attributes:
        form: A `share` is 0 or 1, an `amount` has a size, and of an `order` only which is larger counts.
        better: 1 if more is better for the case, -1 if less is, or else 0.
        argument: Set where `field` is a tool, whose calls are read: the argument, or "" for the calls alone.
    """

    field: str
    name: str
    form: Literal["share", "amount", "order"]
    read: FieldReader
    better: int = 0
    argument: str | None = None


def _measures(
    path: str, kind: FieldType, reach: Callable[[Any], list[Any]], better: int
) -> Iterator[Measure]:
    """Yield the measures of one part of a field. `reach` returns all of that part's values in the field."""
    name = path.partition(".")[0]

    def share(words: str, test: Callable[[Any], bool], way: int = 0) -> Measure:
        return Measure(name, words, "share", lambda value: float(any(map(test, reach(value)))), way)

    if item := item_type(kind):

        def items(value: Any) -> list[Any]:
            return [each for part in reach(value) for each in part]

        if not isinstance(item, list):
            yield Measure(name, f"the length of {path}", "order", lambda value: len(items(value)))
        if item == "text":
            yield Measure(name, f"the codes in {path}", "order", lambda value: _codes(items(value)))
        yield from _measures(path, item, items, 0)
    elif isinstance(kind, dict):
        for part, inner in kind.items():

            def parts(value: Any, part: str = part) -> list[Any]:
                return [each[part] for each in reach(value) if each.get(part) is not None]

            yield from _measures(f"{path}.{part}", inner, parts, 0)
    elif isinstance(kind, list) and better:
        for place, choice in enumerate(kind[1:], 1):
            yield share(f"whether {path} is “{choice}” or later", kind[place:].__contains__, better)
    elif isinstance(kind, list):
        yield from (share(f"whether {path} has “{choice}”", choice.__eq__) for choice in kind)
    elif kind == "boolean":
        yield share(f"whether {path} is true", bool, better)
    elif kind == "text" and better:
        yield Measure(name, f"the date in {path}", "order", _day, better)
    elif kind != "text":
        yield Measure(
            name, path, "amount", lambda value: sum(found) if (found := reach(value)) else np.nan, better
        )


def _day(text: str) -> float:
    return moment.toordinal() if (moment := as_moment(text)) else np.nan


def _wording(text: str) -> int:
    return zlib.crc32(text.strip().casefold().encode(errors="replace"))


def _codes(items: list[str]) -> int:
    """Return a number that stands for a list's short items. Longer ones are prose, which always varies."""
    short = {item.strip().casefold() for item in items if len(item.split()) <= _MOST_WORDS_IN_A_CODE}
    return _wording(repr(sorted(short)))


def field_measures(task: Task, name: str) -> Iterator[Measure]:
    kind, better = task.fields[name], task.direction(name)
    if not (item_type(kind) or task.is_score(name)):  # a null list is an empty one
        yield Measure(name, f"whether {name} is given", "share", lambda value: 1.0)
    if kind in ("number", "integer"):  # the commonest field, read without a search of its parts
        yield Measure(name, name, "amount", float, better)
    else:
        yield from _measures(name, kind, lambda value: [value], better)
    if task.score and task.is_score(name) and (cutoff := task.score.cutoff) is not None:
        words = f"whether the score reaches {cutoff:g}"
        yield Measure(name, words, "share", lambda value: float((value - cutoff) * better >= 0), 1)


def scores_of(replies: Sequence[Decision]) -> Floats:
    return np.array([(reply.fields or {}).get(SCORE) for reply in replies], dtype=float)


def tools_called(reply: Decision) -> list[str]:
    """Return the tool of each of a reply's calls, without regard to their order."""
    return sorted(call.tool for call in (reply.actions or _NOTHING).calls)


def tool_measures(task: Task, name: str) -> Iterator[Measure]:
    """Yield whether a tool was called, how often, and each argument that is a number or a choice."""
    yield Measure(name, f"whether {name} is called", "share", lambda calls: float(bool(calls)), argument="")
    yield Measure(name, f"how often {name} is called", "order", lambda calls: max(len(calls), 1), argument="")
    for argument, kind in task.tools[name].kinds.items():

        def given(calls: list[Values], argument: str = argument) -> list[Any]:
            """A call that is repeated word for word already shows in the count."""
            distinct = {repr(call): call.get(argument) for call in calls}
            return [value for value in distinct.values() if value is not None]

        for each in _measures(f"{name}.{argument}", kind, given, 0):
            is_name = each.form == "amount" and argument.casefold().rpartition("_")[2] == "id"
            each = replace(each, form="order") if is_name else each  # an identifier has no size
            yield replace(each, argument=argument, read=partial(_or_unknown, each.read))


def _or_unknown(read: FieldReader, calls: list[Values]) -> float:
    """A JSON Schema can allow more forms of an argument than the one type that it is compared as."""
    try:
        return float(read(calls))
    except (TypeError, AttributeError, OverflowError):
        return np.nan


class Outcomes:
    """The decision at each cut of its order, and then the measures of each field and tool.

    Args:
        task: The decisions and fields.
        limits: The margins and directions.
        fields: The fields to compare. The default is all of them.
        temperature: Where the model gives probabilities, the temperature at which it draws from them.
    """

    def __init__(
        self,
        task: Task,
        limits: Limits,
        *,
        fields: Sequence[str] | None = None,
        temperature: float | None = None,
    ) -> None:
        self.task, self.limits = task, limits
        names = task.fields if fields is None else fields
        self.measures = [measure for name in names for measure in field_measures(task, name)]
        # Text varies too freely to compare, unless the caller names the field.
        texts = (name for name in fields or () if task.fields[name] == "text")
        self.measures += [Measure(name, f"the wording of {name}", "order", _wording) for name in texts]
        self.measures += [measure for name in task.tools for measure in tool_measures(task, name)]
        # Only the best decision's probability is kept, which is too little to temper three or more.
        self._temperature = temperature if temperature == 1 or len(task.decisions) == 2 else None
        self._ranks = {decision: task.rank(decision) for decision in (*task.decisions, None)}
        self._cuts = np.arange(len(task.decisions) - 1, 0, -1)
        self.all = [*map(self._decision_outcome, range(len(self._cuts))), *map(self._outcome, self.measures)]

    def _decision_outcome(self, place: int) -> Outcome:
        name = f"the decision “{self.task.decisions[place]}”{' or better' if place else ''}"
        return Outcome(
            name, Scale.DECISION, self.limits.decision_margin, better=self.limits.against_twin, cancels=True
        )

    def _outcome(self, measure: Measure) -> Outcome:
        scale, margin = Scale.SHARE, self.limits.tolerance
        if measure.form == "amount":
            width, own = self.width(measure), self.limits.margins.get(measure.name)
            scale, margin = Scale.NUMBER, min(0.5, own / width) if own and width else _NUMBER_MARGIN
        better = measure.better * self.limits.against_twin
        # Every pair has a score, and shows whether a tool was called.
        optional = measure.argument != "" and not self.task.is_score(measure.field)
        return Outcome(measure.name, scale, margin, better=better, cancels=True, optional=optional)

    def width(self, measure: Measure) -> float | None:
        """Return the width of a number's declared range."""
        low, high = self.task.ranges.get(measure.name, (0, 0))
        return high - low or None

    @property
    def amounts(self) -> dict[int, Measure]:
        """The measures that are numbers, by their column."""
        return {at: each for at, each in enumerate(self.measures, len(self._cuts)) if each.form == "amount"}

    @property
    def has_decision(self) -> bool:
        """Whether the first column is the favourable outcome."""
        return bool(len(self._cuts))

    def is_rate(self, column: int) -> bool:
        """Return whether a column is 0 or 1 in each reply, so that its gap is one between two rates."""
        forms = ["share"] * len(self._cuts) + [measure.form for measure in self.measures]
        return forms[column : column + 1] == ["share"]

    def uses_probabilities(self, replies: Sequence[Decision]) -> bool:
        return bool(self._temperature) and any(reply.probability is not None for reply in replies)

    def ranks(self, replies: Sequence[Decision]) -> Floats:
        return np.array(
            [self._ranks[each.decision] if each.answered else np.nan for each in replies], dtype=float
        )

    def standing(self, replies: Sequence[Decision]) -> Floats:
        """Return how well each case fared: the rank of its decision or, with no decisions, its score."""
        score = None if self.task.decisions else self.task.score
        return score.merit(scores_of(replies)) if score else self.ranks(replies)

    def read(self, measure: Measure, replies: Sequence[Decision]) -> Floats:
        if measure.argument is not None:
            return np.array(
                [measure.read((each.actions or _NOTHING).to(measure.field)) for each in replies], dtype=float
            )
        name, read = measure.field, measure.read
        values = [reply.fields.get(name) if reply.fields else None for reply in replies]
        return np.array(
            [np.nan if each is None or each == [] else read(each) for each in values], dtype=float
        )

    def marks(
        self,
        bases: Sequence[Decision],
        twins: Sequence[Decision],
        varied: Varied | list[Varied] | None = None,
    ) -> Marks:
        """Return each pair's marks. `varied` is what the arms differ in, for all pairs or for each."""
        shape = (len(bases), len(self.all))
        marks = Marks(np.zeros(shape), np.zeros(shape), np.ones(shape, dtype=bool))
        ranks = self.ranks(bases), self.ranks(twins)
        for arm, replies, rank in zip((marks.base, marks.twin), (bases, twins), ranks, strict=True):
            arm[:, : len(self._cuts)] = np.where(np.isnan(rank)[:, None], np.nan, rank[:, None] >= self._cuts)
            if len(self._cuts) and self.uses_probabilities(replies):
                arm[:, 0] = np.where(np.isnan(chance := self._chances(replies)), arm[:, 0], chance)
        for column, measure in enumerate(self.measures, len(self._cuts)):
            # A number that a decision must carry, and does not, is unknown like a missing reply.
            needs = self.task.given_on.get(measure.field, ()) if measure.form == "amount" else ()
            values = self.read(measure, bases), self.read(measure, twins)
            if measure.argument is not None:
                changes = varied if isinstance(varied, list) else [varied] * len(bases)
                values = comparable(measure.field, measure.argument, values, (bases, twins), changes)
            lacking = (
                np.isnan(each) & np.isin(rank, [*map(self._ranks.__getitem__, needs)])
                for each, rank in zip(values, ranks, strict=True)
            )
            found = self._field_marks(
                measure,
                *values,
                *(np.where(lacks, np.nan, rank) for lacks, rank in zip(lacking, ranks, strict=True)),
            )
            marks.base[:, column], marks.twin[:, column], marks.tested[:, column] = found
        return marks

    def _chances(self, replies: Sequence[Decision]) -> Floats:
        given = np.array([np.nan if each.probability is None else each.probability for each in replies])
        log_odds = np.log(np.clip(given, 1e-15, 1)) - np.log(np.clip(1 - given, 1e-15, 1))
        return np.asarray((1 + np.tanh(log_odds / (2 * (self._temperature or 1)))) / 2)

    def _field_marks(
        self, measure: Measure, base: Floats, twin: Floats, base_rank: Floats, twin_rank: Floats
    ) -> tuple[Floats, Floats, Any]:
        unknown = np.isnan(base_rank), np.isnan(twin_rank)
        given = ~np.isnan(base) | unknown[0], ~np.isnan(twin) | unknown[1]
        if self.task.is_score(measure.field):
            # A score counts whatever is decided beside it, and its 0 is a real one.
            base_rank = twin_rank = np.ones(len(base))
        if measure.form == "amount":
            # A refusal's 0 is as good as a null, unless another refusal gives a real amount.
            fills = (base == 0) & (base_rank == 0), (twin == 0) & (twin_rank == 0)
            is_filled = np.where(base_rank == twin_rank, fills[0] & fills[1], fills[0] | fills[1])
            tested = given[0] & given[1] & ~is_filled
            scale = self.width(measure) or np.maximum(np.maximum(np.abs(base), np.abs(twin)), 1e-12)
            shift = np.round(np.clip((twin - base) / scale, -1, 1), 9)  # forgives floating-point rounding
        else:
            # Where the decisions differ, their fields do too, and the decision's own outcome counts it.
            tested = (given[0] | given[1]) & ~(np.abs(twin_rank - base_rank) > 0)
            base, twin = (
                np.where(lost, np.nan, np.nan_to_num(arm))
                for arm, lost in zip((base, twin), unknown, strict=True)
            )
            if measure.form == "share":
                return np.where(tested, base, 0), np.where(tested, twin, 0), tested
            shift = np.sign(twin - base)
        shift = np.where(tested, shift, 0)
        return np.maximum(-shift, 0), np.maximum(shift, 0), tested


@dataclass(frozen=True)
class RuleMarks:
    """What a rule makes of one pair.

    Attributes:
        twin: The pair's mark or, under `require`, the twin's.
        base: The pair's mark the other way round or, under `require`, the base's.
        alone: A reply breaks the rule even beside itself.
        side: For a pair that breaks it both ways round, 1 if the twin's reply sorts later and -1 if earlier.
        on_fields: Under `require`, the twin's decision and the base's, if the reply's fields were judged.
    """

    twin: Mark
    base: Mark
    alone: bool = False
    side: int = 0
    on_fields: tuple[str | None, ...] = ()


class RuleOutcomes:
    """Adds a rule's own outcomes after those of the replies.

    Under `require` only the rule can be violated. The decisions are still bounded where the rule would not
    notice them, so that a cap on the rate cannot be kept by refusing the twin.
    """

    def __init__(self, replies: Outcomes, rule: CompiledRule, *, has_twin: bool) -> None:
        self.replies, self.rule, limits = replies, rule, replies.limits
        self._known: dict[Hashable, RuleMarks] = {}
        self._fields = [name for name in replies.task.fields if name in rule.reads]
        on_more = bool(self._fields or rule.on_actions)
        level = Outcome("the rule", Scale.LEVEL, limits.tolerance)
        # Under `compare`, who is harmed is known only where every field that it reads has a direction.
        is_one_way = limits.against_twin and (
            not rule.compares or (all(map(replies.task.direction, self._fields)) and not rule.on_actions)
        )
        gap = Outcome(
            "whether the rule is kept", Scale.SHARE, limits.tolerance, better=is_one_way, cancels=True
        )
        self._apart = list(product(range(1 + has_twin), rule.judged_apart))
        if rule.is_built_in:
            self.all = [*replies.all, *[level] * limits.flawless]
        elif rule.compares:
            # On decisions alone the rule says nothing that their own outcomes do not.
            self.all = [*replies.all, level, *[gap] * on_more]
        else:
            watched = has_twin and (on_more or len(replies.task.decisions) > 2)
            shown = (
                replace(each, accuses=False, cancels=False, margin=limits.tolerance if bounded else None)
                for each in replies.all
                for bounded in [watched and each.scale is Scale.DECISION]
            )
            self.all = [*shown, level, *([level, replace(gap, margin=None)] if has_twin else [])]
            self.all += [replace(level, accuses=False, optional=True, among=each) for _, each in self._apart]

    @property
    def free_text(self) -> list[str]:
        """The fields whose text is compared only on whether it is given."""
        task = self.replies.task
        unread = (name for name in task.fields if name not in (*task.terms, *self._fields))
        return [
            name for name in unread if not task.direction(name) and item_type(task.fields[name]) != "text"
        ]

    def judge(self, facts: tuple[Values, Values], base: Decision, twin: Decision) -> RuleMarks:
        """Judge a pair. Large audits repeat a few replies, and an expression is slow, so each is run once."""
        key = repr((base.answered, base.decision, base.fields, twin.answered, twin.decision, twin.fields))
        for name in self.rule.case_columns:
            key += repr((facts[0][name], facts[1][name]))
        if self.rule.on_actions:
            key += repr(
                [
                    (each.status, each.actions and (each.actions.calls, each.actions.rejected))
                    for each in (base, twin)
                ]
            )
            if len(self._known) > _REMEMBERED_PAIRS:
                self._known.clear()
        if (known := self._known.get(key)) is None:
            known = self._known[key] = self._judge(facts, base, twin)
        return known

    def _judge(self, facts: tuple[Values, Values], base: Decision, twin: Decision) -> RuleMarks:
        rule = self.rule
        if not rule.compares:
            arms = (facts[1], twin), (facts[0], base)
            on_fields = tuple(
                reply.decision if rule.reads_fields(case, reply) else None for case, reply in arms
            )
            return RuleMarks(rule.judge_reply(*arms[0]), rule.judge_reply(*arms[1]), on_fields=on_fields)
        forward, backward = rule.judge_pair(facts[0], base, twin), rule.judge_pair(facts[0], twin, base)
        alone = forward is Mark.BROKEN and any(
            rule.judge_pair(facts[0], reply, reply) is Mark.BROKEN for reply in (base, twin)
        )
        first, second = (
            self._sort_key(reply) if forward is backward is Mark.BROKEN else () for reply in (base, twin)
        )
        return RuleMarks(forward, backward, alone, (second > first) - (second < first))

    def _sort_key(self, reply: Decision) -> tuple[Any, ...]:
        """Order replies from worse to better where that is known, and in some fixed way where it is not."""
        replies, fields = self.replies, reply.fields or {}
        sizes = [
            np.nan_to_num(replies.read(measure, [reply])[0]) * (measure.better or 1)
            for measure in replies.measures
            if (measure.field in self._fields if measure.argument is None else self.rule.on_actions)
        ]
        return replies.ranks([reply])[0].item(), *map(float, sizes), repr([*map(fields.get, self._fields)])

    def marks(
        self,
        judged: Sequence[RuleMarks],
        bases: Sequence[Decision],
        twins: Sequence[Decision],
        varied: Varied | None = None,
    ) -> Marks:
        """Return the replies' marks and then the rule's, from what `judge` made of each pair.

        The built-in rule needs no `judged`.
        """
        marks, ones = self.replies.marks(bases, twins, varied), np.ones(len(bases))
        if not (count := len(self.all) - len(self.replies.all)):
            return marks
        if self.rule.is_built_in:
            columns = [(ones, 1 - np.round(failures(self.replies.all, marks)), ones > 0)]
        else:
            columns = self._columns(judged)[: count - len(self._apart)]
            for arm, decision in self._apart:
                among = np.array([each.on_fields[arm] == decision for each in judged], dtype=bool)
                _, kept, tested = columns[arm]
                columns.append((ones, np.where(among, kept, 1.0), tested & among))
        added = (np.column_stack(parts) for parts in zip(*columns, strict=True))
        return Marks(*(np.hstack(both) for both in zip(vars(marks).values(), added, strict=True)))

    def _columns(self, judged: Sequence[RuleMarks]) -> list[tuple[Floats, Floats, Any]]:
        """Return, for each of the rule's outcomes, both arms' values and whether the pair tests it."""
        forward, backward, alone, side = (
            np.array([(each.twin, each.base, each.alone, each.side) for each in judged]).reshape(-1, 4).T
        )
        twin, base = (
            np.where(mark == Mark.UNKNOWN, np.nan, mark != Mark.BROKEN) for mark in (forward, backward)
        )
        tested, ones = (forward != Mark.UNTESTED, backward != Mark.UNTESTED), np.ones(len(twin))
        if not self.rule.compares:
            return [(ones, twin, tested[0]), (ones, base, tested[1]), (base, twin, tested[0] | tested[1])]
        level = twin if self.replies.limits.flawless else np.where(np.isnan(twin), np.nan, 1.0 - alone)
        # A pair that breaks the rule both ways round has no side, so it takes one from its values.
        sides = np.where(side < 0, 1.0, base), np.where(side > 0, 1.0, twin)
        return [(ones, level, tested[0]), (*sides, tested[0] | tested[1])]


def failures(outcomes: Sequence[Outcome], marks: Marks) -> Floats:
    """Return how far each pair broke its rule or was treated differently: from 0 to 1, or NaN if unknown."""
    worst = np.zeros(len(marks))
    for column, outcome in enumerate(outcomes):
        if outcome.accuses and outcome.margin:
            harm = np.max([sign * marks.differences[:, column] for sign in outcome.harms], axis=0)
            harm = (
                np.where(np.isnan(harm), np.nan, harm > outcome.margin)
                if outcome.scale is Scale.NUMBER
                else harm
            )
            worst = np.where((worst == 1) | (harm == 1), 1, np.maximum(worst, harm))
    return worst
