"""The probe's faults and calls, before any call."""

from collections.abc import Iterator
from itertools import islice

from samefacts.audit.deployment import Deployment
from samefacts.audit.rules.language import LanguageError
from samefacts.audit.schema.section import unknown
from samefacts.comparisons.policies import Study, lens_of, sample_study, split_cases
from samefacts.errors import Problem
from samefacts.methods.probe.asking import MOST_DIFFERING
from samefacts.methods.probe.moves import Mover
from samefacts.runner.forecast import Forecast, Workload
from samefacts.runner.requests import Requests
from samefacts.words import counted, listed

_SAMPLES = 5


def _mover(deployment: Deployment) -> Mover:
    coded = lens_of(deployment).coding
    return Mover(sample_study(deployment) if coded else Study(deployment, split_cases(deployment)))


def check(deployment: Deployment) -> Iterator[Problem]:
    if not deployment.live_models:
        yield Problem(
            "The probe changes cases, so it needs a model to ask, not recorded decisions.", ("probe",)
        )
        return
    mover, columns = _mover(deployment), lens_of(deployment).cues
    for name in {*(mover.section.fields or ())} - {*deployment.audit.task.fields}:
        yield Problem(unknown("field", name, deployment.audit.task.fields), ("probe", "fields"))
    for cue in mover.section.cues:
        if cue not in columns:
            yield Problem(f"In `lens.cues`: {unknown('cue', cue, columns)}", ("probe", "cues"))
        elif not mover.is_seen(cue):
            yield Problem(
                f"`task.case` never shows {cue!r}, so changing it would change no prompt.", ("probe", "cues")
            )
        elif cue not in mover.levels and not mover.study.lens.coding:
            yield Problem(
                f"{cue!r} is constant or an identifier, so it has no other value to take.", ("probe", "cues")
            )
    for query in mover.queries([mover.trial("", cue, why) for cue, why in mover.chosen.items()]):
        try:
            deployment.case_text(query.case, query.arm, query.changes)
        except LanguageError as error:
            changed = query.arm.condition
            yield Problem(
                f"This fails on case {query.case + 1} once {changed!r} is changed: {error}.", ("task", "case")
            )
            return


def forecast(deployment: Deployment) -> Forecast:
    mover = _mover(deployment)
    size = (
        min(mover.section.n, len(split_cases(deployment).cases))
        if mover.study.lens.coding
        else len(mover.places)
    )
    known = len(mover.chosen)
    most = known if mover.section.cues else min(known + MOST_DIFFERING, len(mover.levels))
    workloads = []
    for model in deployment.live_models:
        trials = [mover.trial(model.title, cue, "named") for cue in islice(mover.levels, 1)]
        samples = map(Requests(deployment, model).request, islice(mover.queries(trials), _SAMPLES))
        # A case as it is has mostly been asked by the lens already.
        workloads.append(
            Workload(model, "probe", (known + 1) * size * bool(known), (most + 2) * size, tuple(samples))
        )
    later = [] if mover.section.cues else [f"up to {MOST_DIFFERING} cues where a model differs most"]
    note = f"The probe changes {listed([*mover.chosen, *later])}, one at a time, in {counted(size, 'case')}."
    return Forecast(tuple(workloads), (note,))
