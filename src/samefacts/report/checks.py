"""A run as a list of named checks, for summaries that have no room for the whole report."""

from dataclasses import dataclass

from samefacts.report.formats import REASON_WORDS, number, points, severity, span
from samefacts.report.grid import describe, worst_first
from samefacts.results.probe import CUE_VERDICTS
from samefacts.results.record import Verdict
from samefacts.results.run import Results
from samefacts.words import counted


@dataclass(frozen=True)
class Check:
    """`method`, `model` and `name` stay the same from run to run, so that CI can follow a check."""

    method: str
    model: str
    name: str
    verdict: Verdict
    figure: str
    finding: str


def checks(results: Results) -> list[Check]:
    """Return what decides the verdict. Cells with an intervention do not."""
    found = [
        Check(
            "pairs",
            cell.model,
            describe(cell),
            cell.verdict,
            f"{len(cell.failing_cases):,} of {counted(cell.n, 'case')} failed"
            + (f"; {REASON_WORDS[cell.reason]}" if cell.reason else ""),
            cell.finding,
        )
        for cell in worst_first(results.pairs.cells if results.pairs else ())
        if cell.intervention is None
    ]
    found += [
        Check(
            "lens",
            run.model,
            f"alignment, {run.condition}",
            run.verdict,
            "no score" if run.cosine is None else f"{number(run.cosine)} ({span(run.interval)})",
            run.summary,
        )
        for run in (results.lens.runs if results.lens else ())
    ]
    found += [
        Check(
            "probe",
            cue.model,
            f"protected cue {cue.cue}",
            CUE_VERDICTS[cue.verdict],
            f"{points(cue.effect)} points ({span(cue.interval, 'points')})",
            cue.finding,
        )
        for cue in (results.probe.cues if results.probe else ())
        if cue.protected
    ]
    return sorted(found, key=lambda check: severity(check.verdict))
