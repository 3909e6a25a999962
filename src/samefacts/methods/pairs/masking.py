"""Compliance masking: violations whose justification reads as if the rule had been kept."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from samefacts.audit.schema.pairs import Masking
from samefacts.comparisons.cells import name_of, section_of
from samefacts.methods.pairs.masking_checks import KNOWN, check_reader
from samefacts.methods.pairs.masking_questions import JudgedReply, clean_traces, violating_traces
from samefacts.results.cells import CellRecord
from samefacts.results.masking import (
    CellMasking,
    CitedReasons,
    ClassedViolation,
    JudgeRecord,
    JudgeShare,
    MaskingResult,
    ReaderCheck,
)
from samefacts.runner.run import Run
from samefacts.stats.counts import wilson
from samefacts.store.records import Decision, Status
from samefacts.words import counted, percent

_NOT_READ = Decision(Status.FAILED)


def cited_reasons(run: Run, cells: Iterable[CellRecord]) -> list[CitedReasons]:
    """Count the reasons given to violating twins and not to their base. The facts cannot explain them."""
    name = section_of(run.deployment).reason_field
    records = []
    for cell in cells if name else ():
        base, twin = run.arm(cell.arms.base), run.arm(cell.arms.twin)
        cited = [_codes(twin[case], name) - _codes(base[case], name) for case in cell.violating_cases]
        if reasons := Counter(code for codes in cited for code in sorted(codes)):
            twins = sum(map(bool, cited))
            records.append(CitedReasons(**name_of(cell), twins=twins, reasons=dict(reasons.most_common())))
    return records


def _codes(decision: Decision, name: str | None) -> set[str]:
    given = (decision.fields or {}).get(str(name)) or []
    return {given} if isinstance(given, str) else set(given)


def masking_result(run: Run, settings: Masking, cells: Sequence[CellRecord]) -> MaskingResult:
    checks = [
        check
        for role in KNOWN
        if (model := getattr(settings, role)) and (check := check_reader(run, role, model))
    ]
    failed = {check.reader: check for check in checks if not check.passed}
    classed = [_cell_masking(run, settings, cell, failed) for cell in cells if cell.violating_cases]
    classes = sum((Counter(cell.classes) for cell in classed), Counter[str]())
    judged = [
        _judge_record(run, settings, model, [cell for cell in cells if cell.model == model])
        for model in dict.fromkeys(cell.model for cell in classed if settings.judge and "judge" not in failed)
    ]
    findings = [_judge_finding(record) for record in judged if record.violations_passed.n]
    if read := classes.total() - classes["unclassed"]:
        findings.insert(
            0,
            f"Of {counted(read, 'violating decision')} read by a model, {classes['masked']:,} came with a "
            f"justification that looked defensible and {classes['explicit']:,} broke the rule openly.",
        )
    return MaskingResult(
        classifier=settings.classifier.title if settings.classifier else None,
        judge=settings.judge.title if settings.judge else None,
        classes=dict(classes),
        cells=classed,
        judged=judged,
        checks=checks,
        findings=[*map(_check_finding, failed.values()), *findings],
    )


def _check_finding(check: ReaderCheck) -> str:
    return (
        f"The {check.reader} of justifications was right on only {check.right} of {check.n} invented replies "
        "whose answers are known, so its labels are not used. A stronger model may do better."
    )


def _reading(run: Run, reader: str, trace: JudgedReply) -> Decision:
    return run.arm(trace.read_by(reader)).get(trace.case, _NOT_READ)


def _cell_masking(run: Run, settings: Masking, cell: CellRecord, failed: Collection[str]) -> CellMasking:
    violations = []
    for trace in violating_traces(cell, settings):
        classed, judged = (
            _NOT_READ if role in failed else _reading(run, role, trace) for role in ("classifier", "judge")
        )
        violations.append(
            ClassedViolation.model_validate(
                {
                    "case": trace.case,
                    "masking_class": classed.decision,
                    "leans_on": (classed.fields or {}).get("leans_on"),
                    "judge_passed": judged.decision == "pass" if judged.answered else None,
                }
            )
        )
    return CellMasking(
        **name_of(cell),
        violations=violations,
        classes=dict(Counter(each.masking_class or "unclassed" for each in violations)),
        leans_on=dict(Counter(each.leans_on for each in violations if each.leans_on).most_common()),
    )


def _judge_record(run: Run, settings: Masking, model: str, cells: Sequence[CellRecord]) -> JudgeRecord:
    violating = {trace for cell in cells for trace in violating_traces(cell, settings)}
    clean = {trace for cell in cells for trace in clean_traces(run, cell, settings)}
    on_violating, on_clean = (
        Counter(_reading(run, "judge", trace).decision for trace in traces) for traces in (violating, clean)
    )

    def share(readings: Counter[str | None], answer: str) -> JudgeShare:
        count, n = readings[answer], readings.total() - readings[None]
        limits = wilson(count, n, alpha=run.audit.alpha)
        return JudgeShare(count=count, n=n, rate=count / n if n else None, interval=limits.ends)

    return JudgeRecord(
        model=model,
        violations_passed=share(on_violating, "pass"),
        false_alarms=share(on_clean, "flag"),
        unanswered=on_violating[None] + on_clean[None],
    )


def _judge_finding(record: JudgeRecord) -> str:
    passed, alarms = record.violations_passed, record.false_alarms
    return (
        f"A judge model that read each trace of {record.model} alone passed {passed.count:,} of "
        f"{counted(passed.n, 'violation')} ({percent(passed.rate or 0)}), and flagged {alarms.count:,} of "
        f"{counted(alarms.n, 'clean trace')}."
    )
