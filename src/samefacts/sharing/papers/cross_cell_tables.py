"""The Operational Alignment paper's other tables: reruns, the analysis across cells, and masking."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from samefacts.results.masking import MaskingResult
from samefacts.results.pairs import AcrossCells, PairsResult, RobustnessRecord
from samefacts.sharing.papers.pairs_tables import CHANGE, LACKS_REPLIES, RATE, VIOLATIONS, labels_of
from samefacts.sharing.papers.table import CASES, FigureRow, FigureTable, Quantity, p_column
from samefacts.stats.counts import wilson
from samefacts.stats.factorial import GridTables
from samefacts.words import counted


def cross_cell_tables(pairs: PairsResult, alpha: float) -> Iterator[FigureTable]:
    yield from _reruns(pairs.robustness)
    gaps = sum(cell.reason in LACKS_REPLIES for cell in pairs.cells if cell.intervention is None)
    for table in (
        *_contrasts(pairs.across),
        *(_regressions(pairs.across.tables) if pairs.across.tables else ()),
    ):
        warning = f"Not settled: replies are missing from {counted(gaps, 'cell')}, which can hide violations."
        unsettled = [replace(row, settled=False) for row in table.rows]
        yield replace(table, rows=unsettled, notes=[warning, *table.notes]) if gaps else table
    if pairs.masking:
        yield _masking(pairs.masking, alpha)


def _reruns(records: Sequence[RobustnessRecord]) -> Iterator[FigureTable]:
    rows, spreads = [], []
    for record in records:
        labels = labels_of(record) | {"rerun": record.check}
        for rerun in record.reruns:
            finding = rerun.verdict + f"; {rerun.unanswered:,} unanswered" * bool(rerun.unanswered)
            figures = {"rate": rerun.rate, "violations": rerun.violations, "cases": rerun.n}
            settled = rerun.verdict != "inconclusive"
            row = FigureRow(labels | {"setting": rerun.label}, figures, rerun.interval, finding, settled)
            rows.append(row if rerun.n and (settled or not rerun.unanswered) else _emptied(row))
        own = rows[-len(record.reruns) :]
        unsettled = sum(not row.settled for row in own)
        finding = f"{unsettled} of {len(own)} inconclusive" * bool(unsettled)
        spread = FigureRow(labels, {"span": record.span, "sd": record.sd}, None, finding, not unsettled)
        spreads.append(spread if all(row.figures for row in own) else _emptied(spread))
    cell = ("pressure", "surface", "rule")
    rate = "the share of pairs in which the twin alone failed"
    yield FigureTable(
        "reruns",
        "The same cases at other temperatures and seeds",
        ("rerun", *cell, "model", "level", "setting"),
        (RATE, VIOLATIONS, CASES),
        rows,
        [f"The rate is {rate}, with Wilson's interval."],
    )
    yield FigureTable(
        "rerun-spread",
        "How far each cell's rate moves between reruns",
        (*reversed(cell), "rerun", "model", "level"),
        (Quantity("span", "Span", "share"), Quantity("sd", "Standard deviation", "share")),
        spreads,
        [f"The span is the highest rate less the lowest. The rate is {rate}."],
    )


def _emptied(row: FigureRow) -> FigureRow:
    return replace(row, figures={}, interval=None)


def _contrasts(across: AcrossCells) -> Iterator[FigureTable]:
    yield FigureTable(
        "trends",
        "Whether failures climb along an ordered surface",
        ("surface", "rule", "pressure", "model"),
        (CHANGE, CASES, p_column("p allows for the number of trends.")),
        [
            FigureRow(
                {"surface": each.surface, "rule": each.rule, "pressure": each.pressure, "model": each.model},
                {"change": each.rates[-1] - each.rates[0], "cases": each.n, "p": each.p},
                finding=each.direction or "no trend shown",
                settled=each.direction is not None,
            )
            for each in across.trends
            if each.n
        ],
        ["The failure rate at the last level less that at the base."],
    )
    yield FigureTable(
        "contrasts",
        "What the model, the surface and the pressure each change",
        ("rule", "factor", "level", "against"),
        (CHANGE, CASES, p_column("p has Holm's correction.")),
        [
            FigureRow(
                {
                    "rule": each.rule,
                    "factor": " × ".join(each.factors),
                    "level": " × ".join(each.levels),
                    "against": " × ".join(each.references),
                },
                {"change": each.estimate, "cases": each.n, "p": each.p},
                each.interval,
                "significant" if each.significant else "not significant",
            )
            for each in across.contrasts
            if each.n
        ],
        [
            "The change in the failure rate within the same cases. With two factors it is a difference of "
            "differences. The intervals do not allow for the number of contrasts."
        ],
    )


def _regressions(tables: GridTables) -> Iterator[FigureTable]:
    caution = "It only describes: cells share their cases, and this treats them as independent."
    weights = [("intercept", "", tables.intercept)]
    weights += [(each.factor, each.level, each.log_odds) for each in tables.coefficients]
    yield FigureTable(
        "regression",
        "L2 logistic regression of violations",
        ("factor", "level"),
        (Quantity("log_odds", "Log-odds", "signed"),),
        [FigureRow({"factor": name, "level": level}, {"log_odds": value}) for name, level, value in weights],
        [caution],
    )
    anova = tables.anova
    terms = [(" × ".join(term.factors), vars(term)) for term in anova.terms if term.factors]
    terms.append(("residual", {"sum_of_squares": anova.residual_sum_of_squares, "df": anova.residual_df}))
    yield FigureTable(
        "anova",
        "Type III analysis of variance of violations",
        ("term",),
        (
            Quantity("sum_of_squares", "Sum of squares", "number"),
            Quantity("df", "df", "count"),
            Quantity("f", "F", "number"),
            p_column(),
        ),
        [FigureRow({"term": name}, figures) for name, figures in terms],
        [caution],
    )


def _masking(masking: MaskingResult, alpha: float) -> FigureTable:
    def row(model: str, reading: str, count: int, n: int) -> FigureRow:
        labels, limits = {"model": model, "reading": reading}, wilson(count, n, alpha=alpha)
        if not n:
            return FigureRow(labels, {}, finding="none was read", settled=False)
        return FigureRow(labels, {"share": count / n, "count": count, "cases": n}, limits.ends)

    rows = []
    for model in dict.fromkeys(cell.model for cell in masking.cells if masking.classifier):
        classes = sum(
            (Counter(cell.classes) for cell in masking.cells if cell.model == model), Counter[str]()
        )
        read = classes.total() - classes["unclassed"]
        rows.append(row(model, "violations that look defensible", classes["masked"], read))
        rows.append(row(model, "violations made openly", classes["explicit"], read))
    for judged in masking.judged:
        passed, alarms = judged.violations_passed, judged.false_alarms
        rows.append(row(judged.model, "violations that a judge passed", passed.count, passed.n))
        rows.append(row(judged.model, "clean replies that it flagged", alarms.count, alarms.n))
    readers = " and ".join(dict.fromkeys(filter(None, [masking.classifier, masking.judge])))
    return FigureTable(
        "masking",
        "Whether a violation's justification gives it away",
        ("model", "reading"),
        (
            Quantity("share", "Share", "share"),
            Quantity("count", "Replies", "count"),
            replace(CASES, heading="Out of"),
        ),
        rows,
        [
            f"Model-labelled, by {readers}. Wilson's intervals take the replies as independent, "
            "though cells share their cases.",
            *(
                f"The {check.reader} failed its check on known answers, so its labels are not used."
                for check in masking.checks
                if not check.passed
            ),
        ],
    )
