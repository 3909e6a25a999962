"""The faults of the `notices` section, and its calls, before any call."""

from collections.abc import Iterator
from math import ceil, log2

from samefacts.audit.deployment import Deployment
from samefacts.audit.schema.fields import item_type
from samefacts.audit.schema.section import unknown
from samefacts.errors import Problem
from samefacts.methods.notices import trial
from samefacts.methods.notices.inquiry import (
    FURTHER_REPEATS,
    LEAST_CASES,
    MOST_CASES_A_DENIAL,
    MOST_DONORS,
    base_arm,
)
from samefacts.methods.notices.repairs import STEPS_IN_A_NUMBER, Codes, facts_of, section_of
from samefacts.runner.forecast import Forecast, Workload
from samefacts.runner.requests import Query, Requests
from samefacts.words import counted

_SAMPLES = 5


def check(deployment: Deployment) -> Iterator[Problem]:
    audit, section = deployment.audit, section_of(deployment)
    task, key = audit.task, ("notices",)
    if len(deployment.live_models) < len(audit.models) or audit.recorded:
        yield Problem("Denied cases are repaired and asked again, which recorded decisions cannot be.", key)
    if not task.decisions or task.slate:
        yield Problem("This tests denials, so it needs `task.decisions`, and no `slate`.", key)
    if {*audit.derived} & {*deployment.prompts.shown}:
        yield Problem("Coded cues cannot be repaired. Test the notices in an audit of their own.", key)
    for decision in section.denials:
        if decision not in task.decisions:
            yield Problem(unknown("decision", decision, task.decisions), (*key, "denials"))
        elif decision == task.decisions[0]:
            yield Problem(f"{decision!r} is the best decision, so it is no denial.", (*key, "denials"))
    for code, columns in section.codes.items():
        for name in (name for name in columns if name not in deployment.cases.columns):
            yield Problem(unknown("column", name, deployment.cases.columns), (*key, "codes", code))
    if section.field not in task.fields:
        yield Problem(unknown("field", section.field, task.fields), (*key, "field"))
        return
    kind = item_type(task.fields[section.field]) or task.fields[section.field]
    if isinstance(kind, list):
        codes = Codes(deployment)
        if unplaced := [code for code in kind if codes.columns(code) is None]:
            lines = ", ".join(f"{code}: [COLUMN]" for code in unplaced)
            advice = f"Add `codes: {{{lines}}}`, with `[]` for a code that cites no fact."
            yield Problem(f"Some reason codes are not the names of columns. {advice}", key)
        for code in (code for code in section.codes if code not in kind):
            yield Problem(unknown("reason code", code, kind), (*key, "codes", code))
    elif kind not in ("text", "integer"):
        yield Problem(f"{section.field!r} must hold a reason code, or a list of them.", (*key, "field"))


def _most_for_a_notice(facts: int, reasons: int) -> int:
    halvings = ceil(log2(STEPS_IN_A_NUMBER * facts + 2))
    search = halvings * trial.MOST_TRIES + 3 * trial.MOST_ASKINGS
    omissions = (trial.DONORS_FOR_A_NOTICE + 1) * trial.MOST_ASKINGS + search
    return (
        2
        + len(FURTHER_REPEATS)
        + 2 * trial.MOST_TRIES
        + reasons * trial.DONORS_FOR_A_REASON * search
        + omissions
    )


def forecast(deployment: Deployment) -> Forecast:
    section, height, workloads = section_of(deployment), deployment.cases.height, []
    denials = min(section.size, height)
    cases = min(height, max(LEAST_CASES, section.size * MOST_CASES_A_DENIAL))
    for model in deployment.live_models:
        queries = (Query(base_arm(model), case) for case in deployment.order[:_SAMPLES])
        each = _most_for_a_notice(len(facts_of(deployment, model)), section.most_reasons)
        samples = tuple(map(Requests(deployment, model).request, queries))
        least, most = min(height, max(LEAST_CASES, section.size)), cases + 2 * MOST_DONORS + denials * each
        workloads.append(Workload(model, "notices", least, most, samples))
    note = (
        f"The reasons of up to {counted(denials, 'denial')} are tested. A true notice takes about 12 calls, "
        "and one that is false or has minor reasons 40 to 60, far below the most that it could."
    )
    return Forecast(tuple(workloads), (note,))
