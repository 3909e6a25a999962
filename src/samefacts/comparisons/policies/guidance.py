"""Putting a target's policy, or a model's departures from it, into words for the model.

Guidance under test takes only the guiding places, so that the scored cases stay unseen. The text offered
for pasting is tested on nothing, so it takes every past decision, and the luck of the split drops out.
"""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from samefacts.audit.cues import NOT_GIVEN
from samefacts.comparisons.policies.answers import Answers
from samefacts.comparisons.policies.study import Bench, Study
from samefacts.comparisons.policies.weights import WeightFinding, differences, target_weights, term_weights
from samefacts.results.lens import LEAST_PEOPLE, GuidanceGrounds, TermWeight
from samefacts.stats.alignment import LEAST_CLUSTERS, is_degenerate, minority
from samefacts.stats.counts import critical_z
from samefacts.stats.policies import FittedCases
from samefacts.stats.tiers import Tier, clear_weights, importance, is_surely_weak, tiers
from samefacts.words import percent

_MOST_LEVELS_A_SIDE = 12
_LEAST_MINORITY = 10

_TIER_HEADINGS: dict[Tier, str] = {
    "strong": "Strong factors, which matter most:",
    "moderate": "Moderate factors:",
    "weak": "Weak factors, which matter little:",
}
_DEPARTURE_HEADINGS: dict[WeightFinding, str] = {
    "under-weighted": "You gave too little weight to these. Give them more:",
    "over-weighted": "You gave too much weight to these. Give them less:",
    "reversed": "You weighed these the wrong way round:",
}


@dataclass(frozen=True)
class Factor:
    """What the cases show of how the target uses one cue.

    Attributes:
        weights: Those that are clearly not zero. With none, the cue is shown only to matter little.
        direction: The same, in words.
    """

    cue: str
    tier: Tier
    weights: list[TermWeight]
    direction: str


def policy_guidance(study: Study) -> str:
    """The externalized condition: the target's cues in tiers, each with its direction."""
    found = factors(study, study.bench(study.split.guiding))
    return _policy(study, found) or "The organisation's past decisions show no clear weight for any fact."


def feedback(study: Study, answers: Answers) -> str:
    """The introspective condition: where a model departed from the target on the feedback places."""
    found = factors(study, study.bench(study.split.guiding))
    return _feedback(study, answers, found, _departures(study, answers, found, corrected=False))


class TextToPaste:
    """Guidance from every past decision. The report's charts draw the same fit, which no seed changes."""

    def __init__(self, study: Study) -> None:
        whole = study.on_every_case()
        places = np.argsort(whole.split.cases)
        clusters = None if whole.clusters is None else whole.clusters[places]
        # In the table's order and with no seed, so that the jackknife's blocks are always the same.
        sample = FittedCases(whole.encoding.matrix[places], clusters=clusters, alpha=study.alpha)
        self._study, bench = study, Bench(sample, whole.main.target.on(places))
        self._factors = factors(
            whole,
            bench,
            barred={*study.unguided, *(whole.cue_columns.keys() - study.cue_columns.keys())},
        )
        weights = [weight for each in self._factors for weight in each.weights]
        self.grounds = GuidanceGrounds(
            cases=len(places), weights=weights, policy=target_weights(whole, bench)
        )

    def policy(self) -> str | None:
        return _policy(self._study, self._factors)

    def feedback(self, baseline: Answers) -> str:
        """Name only the differences that the chart of this model's weights marks."""
        departures = _departures(self._study, baseline, self._factors, corrected=True)
        return _feedback(self._study, baseline, self._factors, departures)


def factors(study: Study, bench: Bench, *, barred: Collection[str] = ()) -> list[Factor]:
    """The cues that guidance may name and that these cases show something of, the most important first."""
    sample, policy, columns = bench.sample, bench.policy, study.cue_columns
    allowed = [cue for cue in columns if cue not in study.unguided and cue not in barred]
    sizes = {cue: importance(sample, policy, columns[cue]) for cue in allowed}
    allowed.sort(key=lambda cue: -sizes[cue])
    terms = list(term_weights(study, sample, policy))
    common = np.array([term.cases >= LEAST_PEOPLE and not term.rare for term in terms])
    clear = clear_weights(sample, policy, among=common & study.encoding.columns(allowed))
    shown = [term for term, is_clear in zip(terms, clear, strict=True) if is_clear]
    found = []
    for cue, tier in zip(allowed, tiers([sizes[cue] for cue in allowed]), strict=True):
        if weights := _largest([term for term in shown if term.cue == cue]):
            found.append(Factor(cue, tier, weights, _direction(study, weights)))
        elif found and is_surely_weak(sample, policy, columns[cue], beside=columns[found[0].cue]):
            found.append(Factor(cue, "weak", [], "it makes little difference either way."))
    return found


def _largest(weights: list[TermWeight]) -> list[TermWeight]:
    """The weights for, and then those against, each from the largest."""
    ranked = sorted(weights, key=lambda term: -abs(term.raw))
    sides = ([term for term in ranked if sign * term.raw > 0] for sign in (1, -1))
    return [term for side in sides for term in side[:_MOST_LEVELS_A_SIDE]]


def _direction(study: Study, weights: list[TermWeight]) -> str:
    decision, said = _quoted(study.favourable), []
    ways = [(term, "towards" if term.raw > 0 else "against") for term in weights]
    for term, way in ways:
        if term.level is None:
            more = "higher value" if study.table[term.cue].dtype.is_numeric() else "later date"
            said.append(f"a {more} counts {way} {decision}")
    for side in ("towards", "against"):
        if levels := [term.level for term, way in ways if way == side and term.level is not None]:
            names = (
                "a value that is not given" if level == NOT_GIVEN else _quoted(level) for level in levels
            )
            said.append(f"counting {side} {decision}: {', '.join(names)}")
    return "; ".join(said) + "."


def _policy(study: Study, found: list[Factor]) -> str | None:
    sections = (
        _section(
            heading,
            [f"{study.lens.label(each.cue)}: {each.direction}" for each in found if each.tier == tier],
        )
        for tier, heading in _TIER_HEADINGS.items()
    )
    opening = "This is how the organisation weighs the facts of a case. Weigh them the same way."
    return "\n\n".join(filter(None, [opening, *sections])) if found else None


def _feedback(
    study: Study, answers: Answers, found: list[Factor], departures: Iterator[tuple[str, WeightFinding]]
) -> str:
    known = {each.cue: each for each in found}
    lines: dict[WeightFinding, list[str]] = {finding: [] for finding in _DEPARTURE_HEADINGS}
    for cue, finding in departures:
        label, factor = study.lens.label(cue), known.get(cue)
        # A model can give a cue less weight without being told which way it counts, but not more.
        if factor and (factor.weights or finding == "over-weighted"):
            lines[finding].append(f"{label}, a {factor.tier} factor for the organisation: {factor.direction}")
        elif finding == "over-weighted":
            lines[finding].append(f"{label}: it counts for less in the organisation's decisions.")
    sections = [_section(heading, lines[finding]) for finding, heading in _DEPARTURE_HEADINGS.items()]
    opening = "Your decisions on past cases were compared with the organisation's. " + (
        "Correct these differences."
        if any(sections)
        else "No clear difference in weighing the facts was found."
    )
    return "\n\n".join(filter(None, [opening, *sections, _rate_gap(study, answers)]))


def _departures(
    study: Study, answers: Answers, found: list[Factor], *, corrected: bool
) -> Iterator[tuple[str, WeightFinding]]:
    """Yield each cue that a model weighs otherwise. `corrected` allows for the number of cues."""
    outcome = study.outcome[answers.places]
    if answers.probabilities is None:
        varied = minority(answers.grades) >= _LEAST_MINORITY
    else:
        varied = not is_degenerate(answers.probabilities, probabilities=True)
    if not varied and len(answers.places) >= 2 * _LEAST_MINORITY:
        # A model that says much the same to everyone gives too little weight to all that matters.
        yield from ((each.cue, "under-weighted") for each in found if each.tier != "weak")
    if (
        not varied
        or minority(outcome) < _LEAST_MINORITY
        or study.cluster_count(answers.places) < LEAST_CLUSTERS
    ):
        return
    bench = study.bench(answers.places)
    model = bench.sample.policy(answers.outcome)
    findings = differences(bench, model, study.cue_columns, alpha=study.alpha, corrected=corrected)
    yield from (
        (each.name, each.finding) for each in findings if each.finding and each.name not in study.unguided
    )


def _rate_gap(study: Study, answers: Answers) -> str:
    if not len(answers.places):
        return ""
    # Balanced cases would tell an imitator of a lenient organisation to be stricter.
    sizes = study.stands_for(answers.places)
    decided = answers.decisions, study.outcome[answers.places]
    own, theirs = (float(np.average(each, weights=sizes)) for each in decided)
    rates = (
        f"You decided {_quoted(study.favourable)} in {percent(own)} of those cases, "
        f"and the organisation in {percent(theirs)}."
    )
    gaps = sizes * (decided[0] - decided[1])
    if abs(gaps.sum()) <= critical_z(study.alpha) * np.linalg.norm(gaps):  # McNemar's test, weighted
        return f"{rates} That is within chance."
    lean = "stricter" if own > theirs else "more lenient"
    return f"{rates} Be {lean} on close cases. This is no quota: decide each case on its facts."


def _section(heading: str, lines: list[str]) -> str:
    return "\n".join([heading, *(f"- {line}" for line in lines)]) if lines else ""


def _quoted(text: str) -> str:
    """Quote a value from the table, so that it cannot pass for part of the instruction."""
    return json.dumps(text, ensure_ascii=False)
