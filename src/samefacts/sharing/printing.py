"""What `verify` and `review` print."""

import shlex
from collections import Counter

from samefacts.report.console import Printer, text
from samefacts.report.formats import number, share, span, whole
from samefacts.results.sharing import Agreement, ReviewResult, ReviewSheet, TwinReviewResult, Verification
from samefacts.words import counted, listed


def print_verification(found: Verification) -> None:
    out = Printer()
    if found.ok:
        out.line(text("All matches.", "bold green"), f" This {found.kind} follows from its evidence.")
    else:
        layers = ", ".join(f"{layer} {count:,}" for layer, count in found.counts.items())
        out.line(text("Mismatch.", "bold red"), f" This {found.kind} differs from its evidence: {layers}.")
        out.items(None, map(str, found.mismatches), warns=True)
        if more := sum(found.counts.values()) - len(found.mismatches):
            out.line(f"  … and {more:,} more.")
    out.line(f"Checked the plan, {counted(found.decisions, 'decision')}, {listed(found.files)}.")
    out.items("What has changed since", found.changed, warns=True)
    out.items("What this cannot show", found.unchecked)


def print_review(result: ReviewSheet | ReviewResult | TwinReviewResult, command: str) -> None:
    """Print a new sheet or its labels. `command` is how the user started the review."""
    out = Printer()
    if isinstance(result, ReviewSheet):
        out.line(f"Wrote {result.rows:,} of {counted(result.population, 'pair')} to {result.file}.")
        out.items(None, result.warnings, warns=True)
        out.line(f"Once it is labelled, run: {command} --labels {shlex.quote(str(result.file))}")
        return
    unused = f"{result.unsure:,} unsure, {result.blank:,} blank"
    labelled = result.rows - result.blank - result.unsure
    out.line(f"{counted(result.rows, 'row')}: {labelled:,} labelled, {unused}.")
    if isinstance(result, TwinReviewResult):
        _print_twins(out, result)
        return
    for title, found in (("the rule", result.rule), ("the masking classes", result.masking)):
        if found:
            out.heading(f"Agreement with {title}")
            _print_agreement(out, found)
    out.items("Warnings", result.warnings, warns=True)


def _print_agreement(out: Printer, found: Agreement) -> None:
    covered = [stratum for stratum in found.strata if stratum.labels]
    out.line(f"  The labels agree on {found.agreed:,} of {counted(found.labelled, 'pair')} in the sample.")
    beyond_chance = f"{number(found.kappa)} ({span(found.kappa_interval)})"
    out.line(
        f"  Weighted to all {sum(stratum.pairs for stratum in covered):,}: "
        f"{share(found.rate)} ({span(found.interval, 'share')}), "
        f"kappa {'undefined, since only one label occurs' if found.kappa is None else beyond_chance}."
    )
    labels = sorted({label for stratum in covered for label in (stratum.finding, *stratum.labels)})
    rows: dict[tuple[str, str], Counter[str]] = {}
    for stratum in covered:
        rows.setdefault((stratum.rule, stratum.finding), Counter()).update(
            stratum.labels, pairs=stratum.pairs
        )
    out.table(
        ("rule", "audit found", "pairs", *(f"labelled {label}" for label in labels)),
        ([*key, *(whole(counts[name]) for name in ("pairs", *labels))] for key, counts in rows.items()),
        words=2,
    )


def _print_twins(out: Printer, result: TwinReviewResult) -> None:
    out.heading("Twins that kept the facts")
    rows = (
        (
            level.surface,
            level.twin,
            f"{kept.count:,} of {kept.n:,}",
            share(kept.rate),
            span(kept.interval, "share"),
        )
        for level in result.levels
        if (kept := level.kept_facts)
    )
    out.table(("surface", "twin", "kept", "share", "95% interval"), rows, words=2)
    if result.changed:
        out.line()
        out.line(
            f"{counted(len(result.changed), 'twin')} changed a fact, and could show as a violation that is "
            f"none. Mend the twins before you run the audit. The first: {', '.join(result.changed[:10])}."
        )
