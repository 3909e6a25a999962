"""Alignment against accuracy within each domain, and the comparison of several domains."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

from samefacts.audit.schema.audit import Audit
from samefacts.comparisons.policies.accuracy import alignment_accuracy, points_of, scored_runs
from samefacts.results.lens import LensRun
from samefacts.results.run import Results
from samefacts.sharing.papers.lens_tables import ACCURACY, COSINE, run_row
from samefacts.sharing.papers.published import with_published
from samefacts.sharing.papers.table import FigureRow, FigureTable, Quantity, confidence_note, p_column
from samefacts.stats.association import LEAST_GROUPS, GroupedPoints, correlation_difference
from samefacts.stats.counts import holm

_R = Quantity("r", "Correlation (r)", "number")
_SIDE_BY_SIDE = ("violation-rates", "models", "interventions", "alignment", "guidance", "accuracy")
_NEEDS = f"needs {LEAST_GROUPS} models that differ"
_BY_MODEL = (
    "One model's conditions are not independent, so intervals come from leaving out a model at a time. "
    "They take the models as a sample, and the cases as given."
)


@dataclass(frozen=True)
class RunTables:
    """One run, with the tables that need no other.

    Attributes:
        design: Equal for runs of one audit on the same cases, whatever their models.
        lens_study: The study whose published values its lens compares with.
    """

    folder: str
    audit: Audit
    results: Results
    design: str
    lens_study: str | None
    tables: list[FigureTable]


@dataclass(frozen=True)
class Domain:
    """Runs of one audit, each with its own models."""

    name: str
    runs: list[RunTables]

    @cached_property
    def scored(self) -> list[LensRun]:
        return scored_runs(each for run in self.runs if run.results.lens for each in run.results.lens.runs)

    @cached_property
    def points(self) -> GroupedPoints:
        return points_of(self.scored, (model for run in self.runs for model in run.audit.models))


def domains_of(runs: Sequence[RunTables]) -> list[Domain]:
    domains: list[Domain] = []
    for run in runs:
        titles = {model.title for model in run.audit.models}
        for domain in domains:
            taken = {model.title for each in domain.runs for model in each.audit.models}
            if domain.runs[0].design == run.design and not titles & taken:
                domain.runs.append(run)
                break
        else:
            domains.append(Domain(run.audit.name, [run]))
    names = [domain.name for domain in domains]
    return [
        replace(each, name=f"{each.name} ({each.runs[0].folder})") if names.count(each.name) > 1 else each
        for each in domains
    ]


def comparison_tables(domains: Sequence[Domain]) -> Iterator[FigureTable]:
    yield from relation_tables(domains)
    if len(lenses := [domain for domain in domains if domain.runs[0].results.lens]) > 1:
        yield _differences(lenses)
    for name in _SIDE_BY_SIDE:
        found = [
            (domain.name, table)
            for domain in domains
            for run in domain.runs
            for table in run.tables
            if table.name == name
        ]
        if len(found) > 1:
            yield _stacked(found)


def _stacked(tables: Sequence[tuple[str, FigureTable]]) -> FigureTable:
    """Join tables of one kind, with each row under its domain. A note that not all share names its own."""
    rows: list[FigureRow] = []
    for domain, table in tables:
        labelled = (replace(row, labels={**row.labels, "domain": domain}) for row in table.rows)
        rows += [row for row in labelled if row not in rows]
    notes = dict.fromkeys(
        note if all(note in other.notes for _, other in tables) else f"{domain}: {note}"
        for domain, table in tables
        for note in table.notes
    )
    first = tables[0][1]
    return with_published(replace(first, labels=("domain", *first.labels), rows=rows, notes=[*notes]), None)


def relation_tables(domains: Sequence[Domain]) -> Iterator[FigureTable]:
    """Yield the scatter of accuracy against alignment, and its correlation in each domain."""
    correlations = [(domain.name, _correlation(domain)) for domain in domains if domain.runs[0].results.lens]
    if not correlations:
        return
    rows = [
        replace(row, labels={**row.labels, "domain": domain.name})
        for domain in domains
        for row in (run_row(run, {"accuracy": run.accuracy, "cosine": run.cosine}) for run in domain.scored)
    ]
    yield FigureTable(
        "alignment-accuracy",
        "Accuracy against alignment",
        ("domain", "model", "condition"),
        (ACCURACY, COSINE),
        rows,
        [
            "A point for each model under each condition, if it was finished and has a score.",
            _BY_MODEL,
            *dict.fromkeys(confidence_note(domain.runs[0].audit.alpha) for domain in domains),
        ],
        against=COSINE,
        captions={name: " ".join(map(_caption, table.rows)) for name, table in correlations},
    )
    yield _stacked(correlations)


def _caption(row: FigureRow) -> str:
    if row.published:
        return f"Published in {row.published}, from other prompts and cases: r = {row.figures['r']}."
    said = "No correlation" if row.figure(_R) is None else f"r = {row.estimate(_R)}"
    return f"{said}; {row.finding}."


def _correlation(domain: Domain) -> FigureTable:
    points, first = domain.points, domain.runs[0]
    figures: dict[str, float] = {"models": len({*points.groups}), "points": len(points.x)}
    finding, interval = "it needs three points that differ", None
    if found := alignment_accuracy(points, first.audit.alpha):
        figures |= {"r": found.r, "p": found.p}
        finding = f"an interval {_NEEDS}"
        if interval := found.interval:
            low, high = interval
            finding = "accuracy rises" if low > 0 else "accuracy falls" if high < 0 else "no clear link"
    row = FigureRow({"model": "those run here"}, figures, interval, finding, settled=interval is not None)
    table = FigureTable(
        "correlation",
        "Whether accuracy goes with alignment",
        ("model",),
        (
            _R,
            Quantity("models", "Models", "count"),
            Quantity("points", "Points", "count"),
            p_column(
                "p takes every point as independent, like the CALM paper's, so it is usually too small."
            ),
        ),
        [row],
        [
            f"Pearson's r over each model and condition. {_BY_MODEL}",
            confidence_note(first.audit.alpha),
        ],
    )
    return with_published(table, first.lens_study)


def _differences(domains: Sequence[Domain]) -> FigureTable:
    alpha = min(run.audit.alpha for domain in domains for run in domain.runs)
    pairs = list(combinations(domains, 2))
    tests = [correlation_difference(first.points, second.points, alpha=alpha) for first, second in pairs]
    adjusted = iter(holm([test.p for test in tests if test]).tolist())
    rows = []
    for (first, second), test in zip(pairs, tests, strict=True):
        labels = {"domains": f"{first.name} less {second.name}"}
        if test is None:
            rows.append(FigureRow(labels, {}, finding=f"too few: a test {_NEEDS} in each", settled=False))
            continue
        p, ends = next(adjusted), test.interval.ends
        finding = (
            "no clear difference" if p > alpha else f"higher in {(first if test.value > 0 else second).name}"
        )
        rows.append(FigureRow(labels, {"difference": test.value, "p": p}, ends, finding))
    return FigureTable(
        "domain-contrast",
        "Whether accuracy follows alignment more closely in one domain than in another",
        ("domains",),
        (Quantity("difference", "Difference in Fisher's z", "change"), p_column("p has Holm's correction.")),
        rows,
        [
            f"The first domain's correlation less the second's, each as Fisher's z. {_BY_MODEL} "
            "A model in both domains is left out of both at once. "
            "With few models even a large difference can go unshown.",
            confidence_note(alpha),
        ],
    )
