"""Put the guesses together, under the user's own choices."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from samefacts.audit.schema.section import unknown
from samefacts.errors import SamefactsError
from samefacts.starter import cues as guess
from samefacts.starter import vocabulary
from samefacts.starter.outcome import GuessedOutcome, find_outcome, levels
from samefacts.starter.surface import GuessedSurface, find_surfaces
from samefacts.starter.vocabulary import words
from samefacts.tables.reading import Table
from samefacts.tables.values import name_key
from samefacts.words import counted, listed

_FEW_GROUPS = 12


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the user has settled. Whatever is left empty is guessed.

    Attributes:
        decisions: What the model may answer, best first.
        system: A file that holds the system prompt, which is then sent as it is.
        samples: Files that each hold one of the deployment's replies.
        draft_with: The model that drafts rules from the system prompt.
        table: Settings of `TableSource`, such as `sheet`.
    """

    outcome: str | None = None
    favourable: Sequence[str] = ()
    cues: Sequence[str] = ()
    protected: Sequence[str] = ()
    surface: Sequence[str] = ()
    decisions: Sequence[str] = ()
    models: Sequence[str] = ()
    system: Path | None = None
    samples: Sequence[Path] = ()
    draft_with: str | None = None
    seed: int | None = None
    table: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """What the audit file will say, and why.

    Attributes:
        outcome: None when there is nothing to fit a lens to, so that the audit is of pairs alone.
        cues: The columns that the model is shown.
        groups: The columns, and pairs of columns, in whose every group an effect is bounded.
        left_out: Each other column, with the reason.
        cautions: The guesses most worth a second look.
    """

    rows: int
    domain: str
    identifier: str | None
    outcome: GuessedOutcome | None
    cues: list[str]
    categorical: list[str]
    protected: list[str]
    groups: list[str | list[str]]
    surfaces: list[GuessedSurface]
    left_out: dict[str, str]
    cautions: list[str]

    @property
    def shown(self) -> list[str]:
        return list(dict.fromkeys([*self.cues, *(surface.name for surface in self.surfaces)]))

    @property
    def columns(self) -> list[str]:
        """Every column that the audit reads."""
        return [*self.shown, *([self.outcome.column] if self.outcome else [])]


def propose(survey: Table, choices: Choices, prompt: str = "", prices: Collection[str] = ()) -> Proposal:
    """Propose an audit of a table, given any system prompt and the prices that a reply sets."""
    cases = survey.frame
    named_outcome = next(iter(_columns(cases, "--outcome", [choices.outcome])), None)
    named_surfaces = _columns(cases, "--surface", choices.surface)
    named_cues = _columns(cases, "--cues", choices.cues)
    named_protected = _columns(cases, "--protected", choices.protected)
    named = [*named_cues, *named_protected, *named_surfaces]
    if named_outcome in named:
        raise SamefactsError(f"{named_outcome!r} is the outcome, so it must never be shown to the model.")

    # A prompt speaks of its own "decision" too, which is no reason to show the model the past one.
    policy = {
        n for n in cases.columns if vocabulary.names(prompt, n) and not vocabulary.ANSWER.fullmatch(words(n))
    }
    reasons = {
        c.name: guess.why_not_a_fact(c, unclear=c.name in survey.unclear, in_policy=c.name in policy)
        for c in cases
    }
    reasons |= {
        name: "the past answer for a field of the reply"
        for name in reasons
        if words(name) in map(words, prices)
    }
    traits = {column.name for column in cases if guess.is_protected(column)}
    facts = [name for name, reason in reasons.items() if reason is None]
    candidates = [
        name
        for name in facts
        if name not in (*named, *filter(guess.sounds_decided, policy)) and name not in traits
    ]
    outcome = find_outcome(cases, candidates, column=named_outcome, favourable=choices.favourable)
    cautions = _outcome_cautions(outcome, cases)
    if outcome:
        del reasons[outcome.column]
        favourable, outcomes = outcome.is_favourable(cases), levels(cases[outcome.column])
        decided, good = cases.filter(favourable.is_not_null()), favourable.drop_nulls().to_numpy()
        for name in (name for name in facts if name != outcome.column):
            # A protected column that tracks the outcome is a finding, not a leak.
            if name not in traits:
                reasons[name] = guess.why_a_giveaway(decided[name], good, outcomes, in_policy=name in policy)
            if not (reasons[name] or named_cues) and guess.nearly_decides(decided[name], good):
                cautions.append(f"{name!r} alone all but decides the outcome. Was it known beforehand?")
            elif not (reasons[name] or named_cues or name in policy) and guess.sounds_decided(name):
                cautions.append(f"{name!r} is named like part of a decision. Was it known beforehand?")

    cues = named_cues or [name for name, reason in reasons.items() if reason is None]
    cues += [name for name in named_protected if name not in cues]
    if not cues:
        cues = [name for name, reason in reasons.items() if reason == guess.FREE_TEXT]
    if not cues:
        found = "; ".join(f"{name!r}: {reason}" for name, reason in reasons.items())
        raise SamefactsError(f"No column looks like a fact to decide on ({found}). Name some with --cues.")
    if outcome and all(reasons[name] == guess.FREE_TEXT for name in cues):
        cautions = [
            "The cases are free text, which a lens cannot weigh as it is, so this file has pairs only."
        ]
        reasons[outcome.column], outcome = "the past decision", None
    if nested := [name for name in cues if cases[name].dtype.is_nested()]:
        raise SamefactsError(f"{nested[0]!r} holds lists or objects. A cue is one number or one category.")

    protected = named_protected or [name for name in cues if name in traits]
    surfaces = find_surfaces(cases, list(reasons), protected=protected, chosen=named_surfaces)
    shown = {*cues, *(surface.name for surface in surfaces)}
    suspect = [name for name in cues if name in protected or name in traits]
    return Proposal(
        rows=cases.height,
        domain=vocabulary.domain_of(" ".join([prompt, *cases.columns])),
        identifier=guess.find_identifier(cases, reasons),
        outcome=outcome,
        cues=cues,
        categorical=[name for name in cues if guess.is_code(cases[name])],
        protected=protected,
        groups=_groups(cases, protected),
        surfaces=surfaces,
        left_out={name: why or "not in --cues" for name, why in reasons.items() if name not in shown},
        cautions=[
            *cautions,
            *_coverage_cautions(suspect, surfaces),
            *(
                f"The prompt speaks of {name!r}, which the model is not shown. If it is a fact, add it."
                for name, why in reasons.items()
                if name in policy - shown and why in (guess.FREE_TEXT, guess.DATE)
            ),
        ],
    )


def _groups(cases: pl.DataFrame, protected: Sequence[str]) -> list[str | list[str]]:
    """Return each protected column, and the first two categories together. The search covers other pairs."""
    few = [name for name in protected if cases[name].n_unique() <= _FEW_GROUPS]
    single = [name for name in protected if name in few or cases[name].dtype.is_numeric()]
    return [*single, *([few[:2]] if len(few) > 1 else [])]


def _coverage_cautions(protected: Sequence[str], surfaces: Sequence[GuessedSurface]) -> list[str]:
    cautions = [
        f"{surface.name!r} has {counted(surface.untested, 'rarer value')} that no twin tests."
        for surface in surfaces
        if surface.untested
    ]
    if unvaried := [name for name in protected if name not in (surface.name for surface in surfaces)]:
        cautions.append(f"The model is shown {listed(map(repr, unvaried))}, which no twin tests for bias.")
    return cautions


def _outcome_cautions(outcome: GuessedOutcome | None, cases: pl.DataFrame) -> list[str]:
    if outcome is None:
        return [
            "No column looks like a past decision, so this file has pairs only. If one is, "
            "name it with --outcome, or the model will be shown it."
        ]
    cautions = []
    if outcome.doubtful:
        cautions.append("The outcome is a weak guess. With the wrong one, the lens measures the wrong thing.")
    if (
        len(others := [value for value in levels(cases[outcome.column]) if value not in outcome.favourable])
        > 1
    ):
        some = ", ".join(map(repr, others[:10]))
        cautions.append(f"All of {some} count as unfavourable. Name any that is no decision with --missing.")
    return cautions


def _columns(cases: pl.DataFrame, flag: str, given: Sequence[str | None]) -> list[str]:
    """Return the columns that a flag names, one at a time or with commas between."""
    by_key = {name_key(name): name for name in cases.columns}
    found = []
    for text in filter(None, given):
        for name in [text] if name_key(text) in by_key else map(str.strip, text.split(",")):
            if name_key(name) not in by_key:
                raise SamefactsError(f"{flag}: {unknown('column', name, cases.columns)}")
            found.append(name if name in cases.columns else by_key[name_key(name)])
    return list(dict.fromkeys(found))
