"""Faults in the lens's settings that show only against the cases."""

from collections.abc import Iterator, Mapping

import polars as pl

from samefacts.audit.cues import read_categories, read_cue
from samefacts.audit.deployment import Deployment
from samefacts.audit.grouping import oversized
from samefacts.audit.schema.audit import Key
from samefacts.audit.schema.lens import PastOutcome
from samefacts.audit.schema.section import unknown
from samefacts.comparisons.policies.answers import queries
from samefacts.comparisons.policies.coding import sample_study
from samefacts.comparisons.policies.groups import groupings
from samefacts.comparisons.policies.study import Study, lens_of, read_outcome
from samefacts.errors import Problem
from samefacts.methods.lens.asking import places_of
from samefacts.methods.lens.coder import coding_problems
from samefacts.methods.lens.scorer import reasons_problems
from samefacts.stats.alignment import LEAST_CLUSTERS
from samefacts.stats.encoding import Categories, width
from samefacts.tables.values import same_value
from samefacts.words import listed

MOST_COLUMNS = 500
MOST_ORGANISATIONS = 200


def check(deployment: Deployment) -> list[Problem]:
    problems = [*_outcome_problems(deployment), *_cue_problems(deployment), *_recorded_problems(deployment)]
    later = (_stated_problems, coding_problems, reasons_problems)
    if problems := problems or [problem for find in later for problem in find(deployment)]:
        return problems
    study = sample_study(deployment)
    if not (problems := list(_size_problems(study))):
        _try_templates(study)
    return problems


def _try_templates(study: Study) -> None:
    """Write each distinct prompt once, which raises an InputError if a template fails on it."""
    deployment, pairs, places = study.deployment, study.deployment.audit.pairs, places_of(study, "baseline")
    if not deployment.live_models or deployment.audit.task.case is None:
        return
    texts = (each.base.column for each in (pairs.surfaces.values() if pairs else ()))
    shown = study.table.select(
        pl.col(name) for name in {*deployment.prompts.shown, *texts} if name and name in study.table
    )
    if shown.width:
        places = places[shown[places].to_struct().is_first_distinct().to_numpy()]
    for query in queries(study, "", "baseline", places):
        deployment.case_text(query.case, query.arm, query.changes)


def _outcome_problems(deployment: Deployment) -> Iterator[Problem]:
    lens = lens_of(deployment)
    outcomes: dict[Key, PastOutcome | None] = {("lens", "outcome"): lens.outcome}
    outcomes |= {
        ("lens", "targets", index, "outcome"): each.outcome for index, each in enumerate(lens.targets)
    }
    for key, outcome in outcomes.items():
        if outcome is None:
            continue
        levels = [level for level in read_categories(deployment.cases[outcome.column]).levels if level]
        known, favourable = read_outcome(deployment.cases, outcome)
        if absent := [each for each in outcome.favourable if not any(same_value(each, x) for x in levels)]:
            yield Problem(f"In the column {outcome.column!r}: {unknown('value', absent[0], levels)}", key)
        elif not (outcome.favourable or deployment.cases[outcome.column].dtype.is_numeric()):
            yield Problem(f"{outcome.column!r} holds more than numbers, so it can have no cut-off.", key)
        elif not favourable.any():
            yield Problem(f"No score in {outcome.column!r} reaches the cut-off, so it shows no policy.", key)
        elif favourable[known].all():
            yield Problem(f"Every decision in {outcome.column!r} is favourable, so it shows no policy.", key)
    if lens.targets[0].outcome:
        message = "The first target follows `lens.outcome`. Name its column there, or list it later."
        yield Problem(message, ("lens", "targets", 0))


def _recorded_problems(deployment: Deployment) -> Iterator[Problem]:
    form = deployment.prompts.form
    for index, model in enumerate(() if deployment.log else deployment.audit.models):
        if model.is_recorded:
            values = deployment.cases[model.name].drop_nulls().unique(maintain_order=True)
            if not any(form.read_parts({"decision": value})[0].answered for value in values):
                message = (
                    f"No value in {model.name!r} is one of `task.decisions` ({listed(form.decisions)}). "
                    f"It holds {listed(repr(value) for value in values[:3])}."
                )
                yield Problem(message, ("models", index))


def _cue_problems(deployment: Deployment) -> Iterator[Problem]:
    for name in lens_of(deployment).cues:
        if name in deployment.hidden:
            yield Problem(f"{name!r} holds a model's decisions, so it cannot be a cue.", ("lens", "cues"))


def _stated_problems(deployment: Deployment) -> Iterator[Problem]:
    for index, target in enumerate(lens_of(deployment).targets):
        for name, stated in target.weights.items():
            key, levels = ("lens", "targets", index, "weights", name), _levels(deployment, name)
            if levels is None:
                if isinstance(stated, Mapping):
                    yield Problem(
                        "This cue is a number, so it takes one weight, not one for each level.", key
                    )
            elif not isinstance(stated, Mapping):
                example = f"`{{{levels[0] if levels else 'level'}: {stated}}}`"
                yield Problem(f"This cue is a category, so it has a weight for each level: {example}.", key)
            elif strangers := [each for each in stated if not any(same_value(each, x) for x in levels)]:
                yield Problem(unknown("level", strangers[0], levels), key)


def _levels(deployment: Deployment, name: str) -> list[str] | None:
    """A cue's levels, or None if it is a number."""
    lens = lens_of(deployment)
    if lens.coding and name in lens.coding.cues:
        return list(lens.coding.cues[name].choices)
    cue = read_cue(deployment.cases[name], categorical=name in lens.categorical)
    return list(filter(None, cue.levels)) if isinstance(cue, Categories) else None


def _size_problems(study: Study) -> Iterator[Problem]:
    lens, split = study.lens, study.split
    guided = lens.guided and study.deployment.live_models
    if not len(split.scored) or (guided and study.cluster_count(split.guiding) < LEAST_CLUSTERS):
        message = (
            f"Too few cases to divide: {len(split.guiding)} for guidance, which needs {LEAST_CLUSTERS} "
            f"independent ones, and {len(split.scored)} to score. Add cases, or run only the baseline."
        )
        yield Problem(message, ("lens", "conditions"))
        return
    widths = {name: width(cue) for name, cue in study.fitted_cues.items()}
    if not widths:
        yield Problem("Every cue differs in nearly every case, so none can be weighed.", ("lens", "cues"))
    elif sum(widths.values()) > MOST_COLUMNS:
        widest = max(widths, key=widths.__getitem__)
        message = (
            f"The cues make {sum(widths.values()):,} weights, over the limit of {MOST_COLUMNS}. "
            f"{widest!r} has {widths[widest]:,} levels; group them, or remove it."
        )
        yield Problem(message, ("lens", "cues"))
    elif lens.organisations and (count := study.table[lens.organisations].n_unique()) > MOST_ORGANISATIONS:
        yield Problem(
            f"It has {count:,} values, over the limit of {MOST_ORGANISATIONS}.", ("lens", "organisations")
        )
    else:
        for index, target in enumerate(study.targets):
            if target.target.stated is not None and not target.target.stated.any():
                yield Problem("These weights treat every case alike.", ("lens", "targets", index, "weights"))
    yield from oversized(groupings(study))
