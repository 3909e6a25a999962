"""Comparing two runs."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from samefacts.api.analysing import analyse, plan_changes
from samefacts.api.reporting import shows_case_text, write_whole
from samefacts.methods.diff.cells import cell_drift
from samefacts.methods.diff.gaps import run_gaps
from samefacts.methods.diff.matching import Match, match, refuse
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
from samefacts.results.cells import Direction
from samefacts.results.diff import Drift, DriftVerdict, RunName
from samefacts.results.run import Calls
from samefacts.runner.doubts import doubted
from samefacts.runner.run import Run
from samefacts.store.store import Store
from samefacts.words import listed

_DIRECTIONS: dict[str, Direction] = {"violation": "worse", "inconclusive": "inconclusive", "holds": "bounded"}
_OTHER_CASES = (
    "Only one run kept each case's own value of the other surfaces, so the two showed the model "
    "different cases. Give the new run the old one's `pairs.others`."
)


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
        drift = _drift(matched, old, new)
        if out is not None:
            case_text = all(shows_case_text(Path(folder)) for folder in (old, new))
            changes = changed_cases(
                matched.old, matched.new, matched.models, matched.cases, case_text=case_text
            )
            Path(out).mkdir(parents=True, exist_ok=True)
            write_whole(Path(out) / "diff.json", drift.model_dump_json(indent=1))
            write_whole(Path(out) / "diff.html", render_drift(drift, changes, case_text=case_text))
    return drift


def _drift(matched: Match, old: str | Path, new: str | Path) -> Drift:
    runs = matched.old, matched.new
    before, after = (AnalysedRun(run, analyse(run, Calls())) for run in runs)
    drift = partial(
        Drift,
        old=_name(matched.old, old),
        new=_name(matched.new, new),
        differences=[*plan_changes(*(run.store.plans()[-1] for run in runs)), *_served_by(matched)],
        alpha=matched.new.audit.alpha,
    )
    gaps = list(run_gaps(matched, before.results, after.results))
    if needs_rates(matched):
        comparison = RateComparison(before, after, matched.models)
        rates, gaps = list(comparison.drifts()), [*gaps, *comparison.gaps()]
        verdict = _verdict({each.direction for each in rates} or {"inconclusive"}, gaps)
        findings = [OTHER_APPLICANTS, *rate_findings(rates)]
        return drift(verdict=verdict, findings=findings, warnings=gaps, cells=[], lens=[], rates=rates)
    if not matched.cases:
        refuse("they share no case")
    cells, cell_gaps = cell_drift(matched)
    lens, gaps = list(lens_drift(matched, has_cells=bool(cells))), [*gaps, *cell_gaps]
    if not cells and not lens:
        refuse("they share no cell and no lens")
    directions = {*(cell.direction for cell in cells), *(each.direction for each in lens if each.gates)}
    verdict = _verdict(directions | {_DIRECTIONS[each.replies.verdict] for each in lens}, gaps)
    kept_others = {run.deployment.keeps_other_surfaces for run in runs}
    if directions & {"worse", "inconclusive"} and len(kept_others) > 1:
        verdict, gaps = "inconclusive", [*gaps, _OTHER_CASES]
    findings = [*_scope(matched), *cell_findings(cells, len(matched.cases)), *map(lens_finding, lens)]
    return drift(verdict=verdict, findings=findings, warnings=gaps, cells=cells, lens=lens)


def _verdict(directions: Collection[Direction], gaps: Collection[str]) -> DriftVerdict:
    if "worse" in directions:
        return "regression"
    return "inconclusive" if gaps or "inconclusive" in directions else "no regression"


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
