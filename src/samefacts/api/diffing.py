"""Comparing two runs."""

from collections.abc import Iterator
from pathlib import Path

from samefacts.api.analysing import analyse, plan_changes
from samefacts.api.reporting import shows_case_text, write_whole
from samefacts.methods.diff.cells import cell_drift
from samefacts.methods.diff.matching import Match, match, refuse
from samefacts.methods.diff.uncompared import slipped_checks
from samefacts.methods.diff.unmatched import (
    OTHER_APPLICANTS,
    AnalysedRun,
    RateComparison,
    needs_rates,
    rate_findings,
)
from samefacts.methods.diff.weights import lens_drift
from samefacts.methods.diff.wording import cell_findings, lens_finding
from samefacts.report.changed_cases import changed_cases
from samefacts.report.diff import render_drift
from samefacts.results.diff import Drift, DriftVerdict, RunName
from samefacts.results.run import Calls, Results
from samefacts.runner.doubts import doubted
from samefacts.runner.run import Run
from samefacts.store.store import Store
from samefacts.words import listed

_DEFAULT_TOLERANCE = 0.05


def diff(old: str | Path, new: str | Path, *, out: str | Path | None = None) -> Drift:
    """Set two runs side by side, case by case or, for logs of other cases, by their rates.

    No model is called.

    Args:
        old: The folder of the run that you trust.
        new: The folder of the run to check.
        out: A folder for `diff.json` and `diff.html`, which shows case text only if both reports do.

    Raises:
        SamefactsError: The runs do not ask the same questions of the same cases.
    """
    with Store.open(old, write=False) as before, Store.open(new, write=False) as after:
        matched = match(*(doubted(Run.of_latest_plan(store)).run for store in (before, after)))
        drift = (_compare_rates if needs_rates(matched) else _compare)(matched, old, new)
        if out is not None:
            case_text = all(shows_case_text(Path(folder)) for folder in (old, new))
            changes = changed_cases(
                matched.old, matched.new, matched.models, matched.cases, case_text=case_text
            )
            Path(out).mkdir(parents=True, exist_ok=True)
            write_whole(Path(out) / "diff.json", drift.model_dump_json(indent=1))
            write_whole(Path(out) / "diff.html", render_drift(drift, changes, case_text=case_text))
    return drift


def _compare(matched: Match, old: str | Path, new: str | Path) -> Drift:
    if not matched.cases:
        refuse("they share no case")
    runs = {"old": matched.old, "new": matched.new}
    sections = [section for run in runs.values() for section in (run.audit.pairs, run.audit.probe) if section]
    tolerance = min((section.tolerance for section in sections), default=_DEFAULT_TOLERANCE)
    cells, cell_gaps = cell_drift(matched)
    lens = list(lens_drift(matched, tolerance=tolerance, has_cells=bool(cells)))
    if not cells and not lens:
        refuse("they share no cell and no lens")
    gaps = [*_run_gaps(matched, *(analyse(run, Calls()) for run in runs.values())), *cell_gaps]
    directions = {*(cell.direction for cell in cells), *(each.direction for each in lens if each.gates)}
    replies = {each.replies.verdict for each in lens}
    verdict: DriftVerdict = "no regression"
    if gaps or "inconclusive" in directions | replies:
        verdict = "inconclusive"
    if "worse" in directions or "violation" in replies:
        verdict = "regression"
    if (
        directions & {"worse", "inconclusive"}
        and len({run.deployment.keeps_other_surfaces for run in runs.values()}) > 1
    ):
        verdict = "inconclusive"
        gaps.append(
            "Only one run kept each case's own value of the other surfaces, so the two showed the model "
            "different cases. Give the new run the old one's `pairs.others`."
        )
    return Drift(
        verdict=verdict,
        old=_name(matched.old, old),
        new=_name(matched.new, new),
        findings=[*_scope(matched), *cell_findings(cells, len(matched.cases)), *map(lens_finding, lens)],
        warnings=gaps,
        differences=[*plan_changes(*(run.store.plans()[-1] for run in runs.values())), *_served_by(matched)],
        alpha=matched.new.audit.alpha,
        cells=cells,
        lens=lens,
    )


def _compare_rates(matched: Match, old: str | Path, new: str | Path) -> Drift:
    before, after = (AnalysedRun(run, analyse(run, Calls())) for run in (matched.old, matched.new))
    comparison = RateComparison(before, after, matched.models)
    rates, gaps = (
        list(comparison.drifts()),
        [*_run_gaps(matched, before.results, after.results), *comparison.gaps()],
    )
    directions = {each.direction for each in rates}
    verdict: DriftVerdict = (
        "inconclusive" if gaps or "inconclusive" in directions or not rates else "no regression"
    )
    return Drift(
        verdict="regression" if "worse" in directions else verdict,
        old=_name(matched.old, old),
        new=_name(matched.new, new),
        findings=[OTHER_APPLICANTS, *rate_findings(rates)],
        warnings=gaps,
        differences=plan_changes(*(each.run.store.plans()[-1] for each in (before, after))),
        alpha=matched.new.audit.alpha,
        cells=[],
        lens=[],
        rates=rates,
    )


def _run_gaps(matched: Match, before: Results, after: Results) -> Iterator[str]:
    """Yield what keeps the new run from being cleared, whatever the cells that both runs have may show."""
    if after.verdict == "violation" and before.verdict != "violation":
        yield "The new run is a violation, and the old one was not."
    for name, results in (("old", before), ("new", after)):
        if not results.finished:
            yield f"The {name} run did not finish."
        yield from (f"In the {name} run, {doubt.model}: {doubt.message}" for doubt in results.doubts)
    if gone := [model.title for model in matched.old.audit.models if model.title not in matched.models]:
        yield f"The new run lacks {listed(gone)}."
    if matched.old.audit.lens and not matched.new.audit.lens:
        yield "The new run has no lens."
    yield from slipped_checks(before, after, matched.models)


def _scope(matched: Match) -> Iterator[str]:
    audit = matched.old.audit
    if audit.pairs and not audit.lens and all(rule.when for rule in audit.pairs.rules.values()):
        yield (
            "The runs asked only the cases that their rules cover, so nothing is known of the others. "
            "To compare those too, add a rule with no `when`, such as `same_treatment`."
        )


def _name(run: Run, folder: str | Path) -> RunName:
    plan = run.store.plans()[-1]
    return RunName(name=run.audit.name, folder=str(folder), plan=plan.hash, created=plan.created)


def _served_by(matched: Match) -> list[str]:
    """An alias can move to another model with no change to the file."""
    old, new = (
        {title: sorted(used.names) for title, used in run.store.usage().items()}
        for run in (matched.old, matched.new)
    )
    return [
        f"the replies of {after} name {listed(old[before])} → {listed(new[after])}"
        for before, after in matched.models.items()
        if before in old and after in new and old[before] != new[after]
    ]
