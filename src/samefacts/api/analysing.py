"""From a run's evidence to its results."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

from samefacts.api.checks import find_checks
from samefacts.api.gathering import ERRORS_FILE, INTERRUPTED, STOP_NOTE
from samefacts.api.methods import methods_of
from samefacts.results.checks import model_verdict
from samefacts.results.fix import FIX_NOTE
from samefacts.results.record import worst
from samefacts.results.run import Calls, ModelUse, PlanRecord, Results
from samefacts.runner.doubts import doubted
from samefacts.runner.run import Run
from samefacts.store.store import StoredPlan
from samefacts.store.usage import ModelUsage
from samefacts.store.versions import METHOD_VERSION
from samefacts.words import counted

_LONGEST_VALUE = 40


def analyse(stored: Run, calls: Calls) -> Results:
    usage = stored.store.usage()
    checked = doubted(stored, usage)
    run = checked.run
    found = {name: method.analyse(run) for name, method in methods_of(run.audit).items()}
    stop = run.note(STOP_NOTE)
    finished = stop is False
    warnings = [] if finished else [stop or INTERRUPTED]
    warnings += [f"{doubt.model}: {doubt.message}" for doubt in checked.doubts]
    for title, used in usage.items():
        if used.failures:
            cause, failed = next(iter(used.failures)), sum(used.failures.values())
            warnings.append(
                f"{title}: {counted(failed, 'call')} failed, which the next run tries again. "
                f"See {ERRORS_FILE}, if the run wrote one. Mostly: {cause}"
            )
    results = Results.model_validate(
        {
            "method_version": METHOD_VERSION,
            "name": run.audit.name,
            "verdict": "inconclusive",  # until the checks are in
            "finished": finished,
            "calls": calls,
            "warnings": warnings,
            "plans": _plan_records(run.store.plans()),
            "doubts": checked.doubts,
            "usage": [_model_use(title, used, run) for title, used in usage.items()],
            **found,
        }
    )
    results = _with_verdicts(results, run)
    if run.note(FIX_NOTE) is None:
        return results
    from samefacts.methods import fix as fixing

    return results.model_copy(update={"fix": fixing.analyse(run, results)})


def _with_verdicts(results: Results, run: Run) -> Results:
    checks = find_checks(results, run.audit)
    models = [model_verdict(model.title, checks) for model in run.audit.models]
    verdict = worst([*(check.verdict for check in checks), *(model.verdict for model in models)])
    return results.model_copy(update={"verdict": verdict, "models": models, "checks": checks})


def _model_use(title: str, used: ModelUsage, run: Run) -> ModelUse:
    times = [datetime.fromtimestamp(at, UTC) for group in used.replies for at in (group.oldest, group.newest)]
    unread, started = [group.unread for group in used.replies], run.store.exchanges.started(run.store.run)
    audited = [model.abilities for model in run.audit.models if model.title == title]
    can_change = any(each.hosted or each.changes_unseen for each in audited)
    return ModelUse(
        model=title,
        calls=used.calls,
        input_tokens=used.tokens.input,
        output_tokens=used.tokens.output,
        cost=used.cost and round(used.cost, 6),
        served_by=dict(used.names),
        asked=(_to_the_second(min(times)), _to_the_second(max(times))) if times else None,
        days_old=(started - min([started, *times])).days,
        may_be_stale=can_change and any(group.first_run < run.store.run for group in used.replies),
        unread=sorted(frozenset.intersection(*unread)) if unread else [],
    )


def _to_the_second(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds")


def _plan_records(plans: list[StoredPlan]) -> list[PlanRecord]:
    changes = [[], *(plan_changes(old, new) for old, new in pairwise(plans))]
    return [
        PlanRecord(hash=plan.hash, created=plan.created, changes=changed, models=plan.models)
        for plan, changed in zip(plans, changes, strict=True)
    ]


def plan_changes(old: StoredPlan, new: StoredPlan) -> list[str]:
    """Name each setting, table and model that differs between two plans."""
    before, after = old.extra["tables"], new.extra["tables"]
    tables = [f"the {name} table changed" for name in after if before.get(name) != after[name]]
    return [*_differences(old.settings, new.settings, ""), *tables, *_model_changes(old, new)]


def _model_changes(old: StoredPlan, new: StoredPlan) -> Iterator[str]:
    for title, now in new.models.items():
        was = old.models.get(title, now)
        if was["endpoint"] != now["endpoint"]:
            yield f"{title}: endpoint {was['endpoint'] or 'none'} → {now['endpoint'] or 'none'}"
        elif was != now and was["version"] == now["version"]:
            yield f"{title}: its code, files, headers or settings changed"


def _differences(old: Any, new: Any, key: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(*pair, f"{key}[{index}]")
    elif old != new:
        was, now = ("not set" if value is None else repr(value) for value in (old, new))
        yield f"{key}: {was} → {now}" if max(len(was), len(now)) <= _LONGEST_VALUE else f"{key} changed"
