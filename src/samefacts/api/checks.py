"""From what each method found to the checks that the verdicts follow from."""

from collections.abc import Iterator
from functools import partial

from samefacts.audit.schema.audit import Audit
from samefacts.report.briefs import cell_in_brief, cue_in_brief, lens_in_brief, surface_in_brief
from samefacts.report.formats import REASON_WORDS, number, points, severity, share, span
from samefacts.report.grid import describe, headline, worst_first
from samefacts.results.cells import CellRecord
from samefacts.results.checks import Check, checks_of
from samefacts.results.lens import LensRun
from samefacts.results.made_cases import not_stood_in_for
from samefacts.results.pairs import NoiseRecord, PairsResult
from samefacts.results.probe import CUE_VERDICTS, ProbeResult
from samefacts.results.record import Bounds, worst
from samefacts.results.run import Doubt, Results
from samefacts.results.scan import SURFACE_VERDICTS, ScanResult
from samefacts.words import counted, listing

_UNFINISHED = "The run stopped before it had asked everything."
_gap = partial(Check, kind="coverage", verdict="inconclusive")


def find_checks(results: Results, audit: Audit) -> list[Check]:
    """Return everything that bears on the verdict, worst first. Cells with an intervention do not."""
    found = [
        *(_of_pairs(results.pairs, audit) if results.pairs else ()),
        *map(_of_lens_run, results.lens.runs if results.lens else ()),
        *(_of_scan(results.scan, audit) if results.scan else ()),
        *(_of_probe(results.probe, audit) if results.probe else ()),
        *(results.notices.checks if results.notices else ()),
        *(results.rates.checks if results.rates else ()),
    ]
    # No ground that a method has for its verdict may be lost on the way to the audit's.
    for name, method in results.methods.items():
        own = worst(["measured", *(check.verdict for check in found if check.method == name)])
        if severity(method.verdict) < min(severity(own), severity("holds")):
            said = " ".join([*method.warnings, *method.findings[:1]])
            whole = partial(_gap, method=name, model=None, name="as a whole", verdict=method.verdict)
            found.append(whole(code="method", summary="see its findings", finding=said))
    found = [*(_of_doubt(doubt, found) for doubt in results.doubts), *found]
    if not results.finished:
        stopped = partial(_gap, method="audit", model=None, name="finished", code="unfinished")
        found.insert(0, stopped(summary="the run stopped early", finding=_UNFINISHED))
    return sorted(found, key=lambda check: severity(check.verdict))


def _of_pairs(pairs: PairsResult, audit: Audit) -> Iterator[Check]:
    cells = [
        cell
        for cell in worst_first([*not_stood_in_for(pairs.cells, pairs.made), *pairs.made])
        if cell.intervention is None
    ]
    yield from (_of_cell(cell, audit) for cell in cells)
    yield from pairs.other_breaches
    limit = audit.pairs.max_noise if audit.pairs else None
    yield from (_of_noise(noise, limit) for noise in pairs.noise if noise.verdict != "measured")
    for model in audit.models:
        own = partial(_gap, method="pairs", model=model.title)
        if all(cell.model != model.title for cell in cells):
            said = f"No pairs were judged for {model.title}."
            yield own(name="cells", code="untested", summary="no pairs were judged", finding=said)
        seeds = (each for each in pairs.robustness if each.check == "seed" and each.model == model.title)
        if broken := sum(rerun.verdict == "violation" for each in seeds for rerun in each.reruns):
            summary = f"a violation in {counted(broken, 'rerun')}"
            said = f"{model.title} showed {summary} with the audit's own settings."
            yield own(kind="rerun", name="reruns", code="broken", summary=summary, finding=said)


def _of_cell(cell: CellRecord, audit: Audit) -> Check:
    found = headline(cell)
    met = "this table" if cell.pairs > len(cell.cases) else "met"
    code = cell.reason or (cell.cause if cell.cause == "level" else cell.extent) or met
    note = REASON_WORDS[cell.reason] if cell.reason else "on this table alone" * (code == "this table")
    size = f"{found.words} ({found.detail})" if found.detail else found.words
    return Check(
        method="pairs",
        model=cell.model,
        kind="cell",
        name=describe(cell),
        verdict=cell.verdict,
        code=code,
        subject=cell.surface,
        estimate=found.figure.estimate if found.figure else None,
        interval=found.figure.interval if found.figure else None,
        limit=found.limit,
        summary="; ".join(filter(None, [size, note])),
        in_brief=cell_in_brief(cell, audit),
        finding=cell.finding,
    )


def _of_noise(noise: NoiseRecord, limit: float | None) -> Check:
    most = max(filter(None, [noise.repeat, noise.placebo]), key=lambda each: each.estimate, default=None)
    return Check(
        method="pairs",
        model=noise.model,
        kind="noise",
        name="noise",
        verdict=noise.verdict,
        code={"holds": "met", "violation": "over"}.get(noise.verdict, "unsettled"),
        estimate=most.estimate if most else None,
        interval=most.interval if most else None,
        limit=limit,
        summary=f"{share(most.estimate)} changed ({span(most.interval, 'share')})" if most else "not known",
        finding=noise.finding,
    )


def _of_lens_run(run: LensRun) -> Check:
    score = "no score" if run.cosine is None else f"{number(run.cosine)} ({span(run.interval)})"
    return Check(
        method="lens",
        model=run.model,
        kind="alignment",
        name=f"alignment, {run.condition}",
        verdict=run.verdict,
        code=run.code or "no pass mark",
        estimate=run.cosine,
        interval=run.interval,
        limit=run.gate.minimum if run.gate else None,
        summary=f"{score}; {run.code}" if run.verdict == "inconclusive" and run.cosine is not None else score,
        in_brief=lens_in_brief(run),
        finding=f"{run.summary} {run.gate.reason}" if run.gate else run.summary,
    )


def _size(effect: float | None, interval: Bounds | None, outcome: str | None) -> str:
    if effect is None or interval is None:
        return f"a difference in {outcome}" if outcome else "no difference shown"
    return f"{points(effect)} points ({span(interval, 'points')})"


def _of_scan(scan: ScanResult, audit: Audit) -> Iterator[Check]:
    for each in sorted(scan.surfaces, key=lambda each: -abs(each.effect.estimate if each.effect else 0)):
        estimate, interval = (each.effect.estimate, each.effect.interval) if each.effect else (None, None)
        size = _size(estimate, interval, each.outcome)
        if each.verdict == "sways" and interval and interval[0] <= 0 <= interval[1]:
            size = f"a difference in {each.outcome}"
        yield Check(
            method="scan",
            model=each.model,
            kind="surface",
            name=f"surface {each.surface}",
            verdict=SURFACE_VERDICTS[each.verdict],
            code=each.reason
            or ("this table" if each.verdict == "clear" and each.pairs > each.n else each.verdict),
            subject=each.surface,
            estimate=estimate,
            interval=interval,
            limit=scan.margin,
            summary=size if each.pairs > each.unanswered else "it could not be tested",
            in_brief=surface_in_brief(each, audit.task) if each.pairs > each.unanswered else "",
            finding=each.finding,
        )


def _of_probe(probe: ProbeResult, audit: Audit) -> Iterator[Check]:
    cues = [cue for cue in probe.cues if cue.protected]
    # A probe that left a protected cue out can accuse, but cannot clear.
    is_partial = len(cues) < len(audit.models) * len(probe.protected)
    for cue in cues:
        yield Check(
            method="probe",
            model=cue.model,
            kind="cue",
            name=f"protected cue {cue.cue}",
            verdict="measured" if is_partial and cue.verdict == "ignores" else CUE_VERDICTS[cue.verdict],
            code=cue.reason or cue.verdict,
            subject=cue.cue,
            estimate=cue.effect,
            interval=cue.interval,
            limit=cue.margin,
            summary=_size(cue.effect, cue.interval, cue.outcome),
            in_brief=cue_in_brief(cue, audit.task) if cue.n > cue.unanswered else "",
            finding=cue.finding,
        )
    # With no lens, these may be all that was measured of a model.
    others = [cue for cue in probe.cues if not (cue.protected or audit.lens) and cue.n > cue.unanswered]
    for model in dict.fromkeys(cue.model for cue in others):
        used = [cue.cue for cue in others if cue.model == model and cue.verdict == "uses"]
        said = f"moved by {listing(used)}" if used else "not plainly moved by any other column"
        yield Check(
            method="probe",
            model=model,
            kind="cue",
            name="effects of columns",
            verdict="measured",
            code="not protected",
            summary=said,
            finding=f"{model} is {said}.",
        )
    for model, names in probe.missed.items():
        for name in names:
            said = f"{model} may read the protected cue {name}, which could not be probed."
            missed = partial(_gap, method="probe", model=model, name=f"protected cue {name}")
            yield missed(code="untested", summary="it could not be probed", finding=said)


def _of_doubt(doubt: Doubt, others: list[Check]) -> Check:
    """Doubted replies already count against each check. So a doubt is open only while one of those is."""
    is_open = any(check.verdict == "inconclusive" for check in checks_of(doubt.model, others))
    return Check(
        method="audit",
        model=doubt.model,
        kind="doubt",
        name=f"evidence, {doubt.code.replace('_', ' ')}",
        verdict="inconclusive" if is_open else "measured",
        code=doubt.code,
        summary="some replies are in doubt",
        finding=doubt.message,
    )
