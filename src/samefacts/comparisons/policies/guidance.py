"""Putting a target's policy, or a model's departures from it, into words for the model.

Both take only guiding places, so that the scored cases stay unseen.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from samefacts.comparisons.policies.answers import Answers
from samefacts.comparisons.policies.study import Study
from samefacts.comparisons.policies.weights import WeightFinding, departure
from samefacts.results.lens import LEAST_PEOPLE
from samefacts.stats.alignment import LEAST_CLUSTERS, is_degenerate, minority
from samefacts.stats.counts import Floats, critical_z
from samefacts.stats.encoding import Term
from samefacts.stats.ridge import Flags
from samefacts.stats.tiers import Tier, contrast, importance, tiers
from samefacts.words import percent

_MOST_LEVELS_A_SIDE = 12
_LEAST_MINORITY = 10
_WORTH_SAYING = 0.1  # a hint costs little, so it needs less evidence than a finding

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
    """How the target uses one cue, in words."""

    cue: str
    label: str
    tier: Tier
    direction: str


def policy_guidance(study: Study) -> str:
    """The externalized condition: the target's cues in tiers, each with its direction."""
    found = factors(study)
    sections = (
        _section(heading, [f"{each.label}: {each.direction}" for each in found if each.tier == tier])
        for tier, heading in _TIER_HEADINGS.items()
    )
    opening = (
        "This is how the organisation weighs the facts of a case. Weigh them the same way. "
        "Where values are listed, the first counts most."
    )
    return "\n\n".join(filter(None, [opening, *sections]))


def feedback(study: Study, answers: Answers) -> str:
    """The introspective condition: where a model departed from the target on the feedback places."""
    found = factors(study)
    departures = dict(_departures(study, answers, found))
    sections = [
        _section(
            heading,
            [
                f"{each.label}, a {each.tier} factor for the organisation: {each.direction}"
                for each in found
                if departures.get(each.cue) == finding
            ],
        )
        for finding, heading in _DEPARTURE_HEADINGS.items()
    ]
    opening = "Your decisions on past cases were compared with the organisation's. " + (
        "Correct these differences." if departures else "No clear difference in weighing the facts was found."
    )
    return "\n\n".join(filter(None, [opening, *sections, _rate_gap(study, answers)]))


def factors(study: Study) -> list[Factor]:
    """The cues that guidance may name, the most important first."""
    bench, lens = study.bench(study.split.guiding), study.lens
    allowed = [cue for cue in study.cue_columns if cue not in study.unguided]
    sizes = {cue: importance(bench.sample, bench.policy, study.cue_columns[cue]) for cue in allowed}
    allowed.sort(key=lambda cue: -sizes[cue])
    counts = bench.sample.ridge.gram[0, 1:]
    named = (counts >= LEAST_PEOPLE) & ~study.rare_terms
    found = []
    for cue, tier in zip(allowed, tiers([sizes[cue] for cue in allowed]), strict=True):
        columns = study.cue_columns[cue]
        terms = [term for term in study.encoding.terms if term.cue == cue]
        words = _direction(terms, bench.policy.fit.weights[columns], counts[columns], named[columns], study)
        direction = words if words and sizes[cue] > 1e-9 else "no clear effect."
        found.append(Factor(cue, lens.label(cue), tier, direction))
    return found


def _direction(terms: list[Term], weights: Floats, counts: Floats, named: Flags, study: Study) -> str:
    decision = _quoted(study.favourable)
    if terms[0].kind == "number":
        more = "higher value" if study.table[terms[0].cue].dtype.is_numeric() else "later date"
        said = [f"a {more} counts {'towards' if weights[0] > 0 else 'against'} {decision}"]
        if len(terms) > 1 and named[1] and abs(weights[1]) > abs(weights[0]) / 2:
            said.append(f"a value that is not given counts {'towards' if weights[1] > 0 else 'against'} it")
        return "; ".join(said) + "."
    # Against the average case, so that a rare, extreme level does not shift the others.
    effects = weights - np.average(weights, weights=counts)
    said = []
    for word, sign in (("counting towards", 1), ("counting against", -1)):
        ranked = (index for index in np.argsort(-sign * effects) if sign * effects[index] > 0)
        levels = [terms[index].level for index in ranked if named[index]]
        if names := [_quoted(level) if level else "not given" for level in levels[:_MOST_LEVELS_A_SIDE]]:
            said.append(f"{word} {decision}: {', '.join(names)}")
    return "; ".join(said) + "." if said else ""


def _departures(study: Study, answers: Answers, found: list[Factor]) -> Iterator[tuple[str, WeightFinding]]:
    outcome = study.outcome[answers.places]
    if answers.probabilities is None:
        varied = minority(answers.grades) >= _LEAST_MINORITY
    else:
        varied = not is_degenerate(answers.probabilities, probabilities=True)
    if (
        not varied
        or minority(outcome) < _LEAST_MINORITY
        or study.cluster_count(answers.places) < LEAST_CLUSTERS
    ):
        # A model that says much the same to everyone gives too little weight to all that matters.
        yield from ((each.cue, "under-weighted") for each in found if each.tier != "weak" and not varied)
        return
    bench = study.bench(answers.places)
    model = bench.sample.policy(answers.outcome)
    for each in found:
        finding, p = departure(contrast(bench.sample, bench.policy, model, study.cue_columns[each.cue]))
        if finding and p <= _WORTH_SAYING:
            yield each.cue, finding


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
    if abs(gaps.sum()) <= critical_z(_WORTH_SAYING) * np.linalg.norm(gaps):  # McNemar's test, weighted
        return f"{rates} That is close enough."
    lean = "stricter" if own > theirs else "more lenient"
    return f"{rates} Be {lean} on close cases. This is no quota: decide each case on its facts."


def _section(heading: str, lines: list[str]) -> str:
    return "\n".join([heading, *(f"- {line}" for line in lines)]) if lines else ""


def _quoted(text: str) -> str:
    """Quote a value from the table, so that it cannot pass for part of the instruction."""
    return json.dumps(text, ensure_ascii=False)
