"""Setting drafted rules against the table: whether each loads, and what a reader should know of it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from samefacts.audit.deployment import Deployment
from samefacts.audit.loading.preparing import prepare
from samefacts.audit.loading.source import Source, load_audit
from samefacts.audit.rules.judging import CompiledRule, with_nulls
from samefacts.audit.rules.logic import can_be
from samefacts.errors import InputError, Problem
from samefacts.methods import pairs
from samefacts.tables.values import same_value
from samefacts.words import counted, percent

_MOST_CASES = 5000
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")


@dataclass(frozen=True)
class DraftedRule:
    """One drafted rule. `notes` say how it fits the table, and `doubts` why it may be wrong."""

    quote: str
    when: str
    require: str
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()

    @property
    def settings(self) -> dict[str, Any]:
        given = {"quote": self.quote, "when": self.when, "require": self.require}
        return {name: value for name, value in given.items() if value}


class DraftChecker:
    """Loads an audit with drafts among its rules, exactly as `run` would. `folder` holds its files."""

    def __init__(self, settings: Mapping[str, Any], folder: Path) -> None:
        # The audited model plays no part, and its code may not be in place yet.
        self._settings: dict[str, Any] = {**settings, "models": [], "scan": None}
        self._folder = folder
        self.deployment = self._load({})

    def _load(self, drafts: Mapping[str, DraftedRule]) -> Deployment:
        section = self._settings["pairs"]
        rules = section["rules"] | {name: draft.settings for name, draft in drafts.items()}
        audit, _ = load_audit({**self._settings, "pairs": section | {"rules": rules}})
        deployment = prepare(audit, Source(self._folder))
        if problems := [*_unseen_columns(deployment, drafts), *pairs.check(deployment)]:
            raise InputError(*problems)
        return deployment

    def faults(self, drafts: Mapping[str, DraftedRule]) -> dict[str, str]:
        """Return the loader's message for each clause that has a draft which does not load.

        The drafts of the other clauses load together. Of two that clash, the later is at fault.
        """
        if not self._fault(drafts):
            return {}
        clauses = list(dict.fromkeys(draft.quote for draft in drafts.values()))
        faults: dict[str, str] = {}
        for count, clause in enumerate(clauses, 1):
            so_far = {n: d for n, d in drafts.items() if d.quote in clauses[:count] and d.quote not in faults}
            if fault := self._fault(so_far):
                faults[clause] = fault
        return faults

    def _fault(self, drafts: Mapping[str, DraftedRule]) -> str:
        try:
            self._load(drafts)
        except InputError as error:
            return "\n".join(str(replace(each, key=each.key[2:], line=None)) for each in error.problems)
        return ""

    def annotated(self, drafts: Mapping[str, DraftedRule]) -> dict[str, DraftedRule]:
        """Return drafts that load, with what the table and the other drafts say of each."""
        deployment = self._load(drafts)
        cases = deployment.order[:_MOST_CASES]
        allowed = {name: _allowed(deployment, deployment.rules[name], cases) for name in drafts}
        past = _past_decisions(deployment)
        found = {}
        for name, draft in drafts.items():
            own = allowed[name]
            notes = [f"It covers {len(own):,} of the {counted(len(cases), 'case')} that it was tried on."]
            doubts = [*_clashes(name, allowed)]
            judged = [bool(own[case] & past[case]) for case in own if case in past]
            if judged and deployment.rules[name].reads <= {"decision", "rank"}:
                broken = judged.count(False) / len(judged)
                (doubts if broken > 0.5 else notes).append(
                    f"Past decisions break it in {percent(broken)} of its cases."
                )
            doubts += _strange_numbers(draft, str(deployment.audit.task.system))
            found[name] = replace(draft, notes=tuple(notes), doubts=tuple(doubts))
        return found


def _unseen_columns(deployment: Deployment, names: Iterable[str]) -> Iterator[Problem]:
    """A model cannot be held to a column that it is not shown, such as the price that was set in the past."""
    for name in names:
        rule = deployment.rules[name]
        read = {*rule.case_columns, *(rule.when.parts_of("case") if rule.when else ())}
        for column in sorted(read - {*deployment.prompts.shown}):
            message = f"{column!r} is not one of the case's facts. Test a part of the reply in `require`."
            yield Problem(message, ("pairs", "rules", name))


def _strange_numbers(draft: DraftedRule, policy: str) -> Iterator[str]:
    """A limit that the prompt does not state was made up. One from elsewhere may be misplaced."""

    def missing_from(text: str) -> set[float]:
        stated = _numbers(text)
        return {number for number in used if not {number, round(100 * number, 6)} & stated}

    used = _numbers(f"{draft.when} {draft.require}") - {0}
    if made_up := missing_from(policy):
        yield from (f"The prompt does not have the number {number:g}." for number in sorted(made_up))
    elif used and missing_from(draft.quote) == used:
        yield "None of its numbers is in its clause."


def _numbers(text: str) -> set[float]:
    return {*map(float, _NUMBER.findall(re.sub(r"(?<=\d),(?=\d{3})", "", text)))}


def _allowed(deployment: Deployment, rule: CompiledRule, cases: list[int]) -> dict[int, set[str]]:
    """Return, for each case that a rule covers, the decisions that can keep it."""
    rows = ((case, with_nulls(deployment.row(case))) for case in cases)
    return {
        case: {each for each in deployment.audit.task.decisions if can_be(asked.get((each,), True), True)}
        for case, row in rows
        if rule.covers(row) and rule.can_break(row)
        for asked in [rule.demands(row).of]
    }


def _past_decisions(deployment: Deployment) -> dict[int, set[str]]:
    """Return what each case's past decision may have been: the best one, or any of the others."""
    if (lens := deployment.audit.lens) is None:
        return {}
    best, *others = deployment.audit.task.decisions
    column = deployment.cases[lens.outcome.column]
    return {
        case: {best} if any(same_value(good, value) for good in lens.outcome.favourable) else {*others}
        for case in deployment.order[:_MOST_CASES]
        if (value := column[case]) is not None
    }


def _clashes(name: str, allowed: Mapping[str, Mapping[int, set[str]]]) -> Iterator[str]:
    for other, theirs in allowed.items():
        if count := sum(case in theirs and not own & theirs[case] for case, own in allowed[name].items()):
            yield f"In {counted(count, 'case')} no decision can keep both it and {other!r}."
