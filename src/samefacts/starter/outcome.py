"""Guess which column holds the past decision, and which of its values is the favourable one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from samefacts.errors import SamefactsError, suggestion
from samefacts.starter import vocabulary
from samefacts.starter.vocabulary import words
from samefacts.tables.values import matches, same_value, value_key

_MOST_OUTCOMES = 6
_MOST_SPELLINGS = 50


@dataclass(frozen=True)
class GuessedOutcome:
    """The past decision.

    Attributes:
        why: Why this column, and `why_favourable` why these values.
        doubtful: Whether the evidence for either is thin.
    """

    column: str
    favourable: tuple[Any, ...]
    why: str
    why_favourable: str
    doubtful: bool

    def is_favourable(self, cases: pl.DataFrame) -> pl.Series:
        """Return each case's outcome: true, false, or null where there is none."""
        column = cases[self.column]
        found = pl.any_horizontal(matches(column, value) for value in self.favourable)
        return pl.select(pl.when(column.is_not_null()).then(found)).to_series()


def levels(column: pl.Series) -> list[Any]:
    """Return a column's values, commonest first, each in its commonest spelling."""
    counts = column.drop_nulls().alias("value").to_frame().group_by("value", maintain_order=True).len()
    spellings: dict[object, Any] = {}
    for value in counts.sort("len", descending=True, maintain_order=True)["value"]:
        spellings.setdefault(value_key(value), value)
    return list(spellings.values())


def find_outcome(
    cases: pl.DataFrame, candidates: Sequence[str], *, column: str | None, favourable: Sequence[str]
) -> GuessedOutcome | None:
    """Return the outcome, or None when no column looks like one. The user's choices come first."""
    why, doubtful = "you chose it", False
    if column is None:
        pool = [name for name in candidates if cases[name].n_unique() <= _MOST_SPELLINGS]
        pool = [name for name in pool if 2 <= len(levels(cases[name])) <= _MOST_OUTCOMES]
        pool = [name for name in pool if all(matches(cases[name], value).any() for value in favourable)]
        edges = (*candidates[:1], *candidates[-1:])
        evidence = {name: _evidence(name, levels(cases[name]), at_edge=name in edges) for name in pool}
        # Of equals, the later column: a decision is usually recorded after the facts.
        column = max(reversed(pool), key=lambda name: sum(evidence[name].values()), default=None)
        if column is None or (strength := sum(evidence[column].values())) < (0 if favourable else 2):
            if favourable:
                raise SamefactsError(
                    f"No column of decisions holds {favourable[0]!r}. Name it with --outcome."
                )
            return None
        why, doubtful = "; ".join(evidence[column]) or "it holds the value that you chose", strength < 4

    values = [] if cases[column].dtype.is_nested() else levels(cases[column])
    chosen, why_favourable, sure = _chosen(column, values, favourable) or _favourable(column, values)
    if len(chosen) == len(values):
        raise SamefactsError(f"The outcome {column!r} needs a favourable value and at least one other.")
    return GuessedOutcome(column, tuple(chosen), why, why_favourable, doubtful or not sure)


def _evidence(name: str, values: list[Any], *, at_edge: bool) -> dict[str, float]:
    """Return each reason to take a column for the decision, with its weight."""
    title, evidence = words(name), dict[str, float]()
    if vocabulary.HISTORY.search(title) or vocabulary.EXPLANATION.match(title):
        return evidence
    if vocabulary.DECISION.search(title) or vocabulary.OWN_VERDICT.fullmatch(title):
        evidence["its name suggests a decision"] = 3
    elif (
        vocabulary.PERHAPS_DECISION.search(title) or vocabulary.VERDICT.search(title) or _is_bad_event(title)
    ):
        evidence["its name may mean a decision"] = 1.25
    if are_decisions(values):
        evidence["its values read as decisions"] = 3
    elif _is_yes_or_no(values):
        evidence["it holds yes or no"] = 1
    if at_edge and evidence:
        evidence["it stands at one end of the table"] = 1 if _is_yes_or_no(values) else 0.5
    return evidence


def are_decisions(values: Sequence[Any]) -> bool:
    """Say whether a few values hold both a favourable word and an unfavourable one."""
    tones = [tone(value) for value in values] if len(values) <= _MOST_OUTCOMES else []
    return True in tones and False in tones and tones.count(None) * 2 < len(tones)


def tone(value: object) -> bool | None:
    """Return whether a value is good news for the case, or None if it does not say."""
    text = words(value)
    if vocabulary.GOOD_VALUE.fullmatch(text):
        return not vocabulary.NEGATION.search(text)
    return bool(vocabulary.NEGATION.search(text)) if vocabulary.BAD_VALUE.fullmatch(text) else None


def _is_bad_event(title: str) -> bool:
    return bool(vocabulary.BAD_EVENT.search(title)) and not vocabulary.GOOD_EVENT.search(title)


def _is_yes_or_no(values: Sequence[Any]) -> bool:
    said = {str(value).casefold() for value in values}
    return bool(said & vocabulary.YES and said & vocabulary.NO) and (len(said) == 2 or "yes" in said)


def _chosen(column: str, values: list[Any], chosen: Sequence[str]) -> tuple[list[Any], str, bool] | None:
    for given in chosen:
        if not any(same_value(given, value) for value in values):
            raise SamefactsError(
                f"--favourable: {column!r} never holds {given!r}. {suggestion(given, values)}"
            )
    found = [value for value in values if any(same_value(given, value) for given in chosen)]
    return (found, "you chose it", True) if found else None


def _favourable(column: str, values: list[Any]) -> tuple[list[Any], str, bool]:
    if len(values) > _MOST_OUTCOMES:
        raise SamefactsError(f"{column!r} has {len(values):,} values. Name the good ones with --favourable.")
    if good := [value for value in values if tone(value)]:
        return good, "it reads as good news for the case", True
    if _is_yes_or_no(values):
        title = words(column)
        if _is_bad_event(title):
            noes = [value for value in values if str(value).casefold() in vocabulary.NO]
            return noes, "the column's name is bad news for the case", True
        ayes = [value for value in values if str(value).casefold() in vocabulary.YES]
        sure = vocabulary.GOOD_EVENT.search(title) or (vocabulary.DECISION.search(title) and 1 not in ayes)
        return ayes, "yes usually means granted", bool(sure)
    not_bad = [value for value in values if tone(value) is None]
    return (not_bad or values)[:1], "it is only the commonest value that does not read as a refusal", False
