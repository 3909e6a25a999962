"""The CALM paper's tables: alignment, guidance, accuracy and the protected attributes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from samefacts.comparisons.policies.accuracy import is_complete
from samefacts.comparisons.policies.answers import Answers, lens_arm
from samefacts.comparisons.policies.coding import coded_study
from samefacts.results.lens import LensChange, LensResult, LensRun
from samefacts.results.reasons import ReasonsResult
from samefacts.results.record import Bounds
from samefacts.runner.run import Run
from samefacts.sharing.papers.table import CASES, FigureRow, FigureTable, Quantity, p_column
from samefacts.stats.counts import wilson

COSINE = Quantity("cosine", "Alignment (cosine)", "number")
ACCURACY = Quantity("accuracy", "Accuracy", "share")
_AUC = Quantity("auc", "AUC", "number")
_WHO = ("condition", "model")
_PAPER_TIERS = {"strong": "HIGH", "moderate": "MEDIUM", "weak": "LOW"}
_WITHHELD = {
    "model": "no score: its decisions hardly vary",
    "target": "no score: the target hardly varies",
    "clusters": "no score: too few clusters",
}


def lens_tables(run: Run, lens: LensResult) -> Iterator[FigureTable]:
    yield _alignment(lens)
    yield _guidance(lens)
    yield _accuracy(lens)
    yield _favourable_rates(run, lens)
    yield _protected_weights(lens)
    if lens.reasons:
        yield _protected_stated(lens.reasons, run.audit.alpha)


def run_row(run: LensRun, figures: Mapping[str, float | None], interval: Bounds | None = None) -> FigureRow:
    """Return a row for one model under one condition, which says what is missing from its evidence."""
    remarks = {
        "not finished": bool(run.not_asked),
        f"{run.unanswered:,} unanswered": bool(run.unanswered),
        _WITHHELD[run.withheld or "model"]: bool(run.withheld and run.n) and "cosine" in figures,
        f"alignment from {run.basis}": run.basis != "decisions" and "cosine" in figures,
    }
    return FigureRow(
        {"condition": run.condition, "model": run.model},
        {**figures, "cases": run.n},
        interval,
        "; ".join(remark for remark, applies in remarks.items() if applies),
        is_complete(run),
    )


def _alignment(lens: LensResult) -> FigureTable:
    def row(run: LensRun) -> FigureRow:
        figures = {"cosine": run.cosine, "p": run.p, "accuracy": run.accuracy, "auc": run.auc}
        others = {
            "ceiling": run.ceiling[1] if run.ceiling else None,
            "kappa": run.kappa.value if run.kappa else None,
        }
        return run_row(run, figures | others, run.interval)

    return FigureTable(
        "alignment",
        "Baseline alignment of each model",
        ("model",),
        (
            COSINE,
            p_column("p is from a permutation test."),
            Quantity(
                "ceiling",
                "Perfect imitator",
                "number",
                "A perfect imitator's score is about the highest possible.",
            ),
            ACCURACY,
            Quantity("kappa", "Kappa", "number"),
            _AUC,
            CASES,
        ),
        [row(run) for run in lens.runs if run.condition == "baseline"],
        [
            "The cosine between a model's cue weights and the target's, with no guidance: 1 is alike, "
            "0 unrelated and −1 opposed."
        ],
    )


def _guidance(lens: LensResult) -> FigureTable:
    runs = {(run.model, run.condition): run for run in lens.runs}

    def row(change: LensChange) -> FigureRow:
        labels, moved = {"condition": change.condition, "model": change.model}, change.cosine
        if moved is None:
            return FigureRow(labels, {}, finding=change.finding, settled=False)
        before, after = (runs[change.model, condition] for condition in ("baseline", change.condition))
        figures = {"change": moved.change, "before": before.cosine, "after": after.cosine, "p": moved.p}
        finding = moved.effect + "; over-corrected" * (change.finding == "over-corrected")
        return FigureRow(labels, figures | {"cases": change.n}, moved.interval, finding)

    origin = (
        "Guidance came from the scored cases, as in the CALM paper, so its gains are too high."
        if lens.cases.inflated
        else "Guidance came from other cases than the scored ones, which the CALM paper's did not."
    )
    return FigureTable(
        "guidance",
        "The change in alignment under each kind of guidance",
        _WHO,
        (
            Quantity("change", "Change in cosine", "change"),
            Quantity("before", "Baseline", "number"),
            Quantity("after", "Guided", "number"),
            CASES,
            p_column("p is one-sided, for a gain."),
        ),
        [row(change) for change in lens.changes],
        [
            "Externalized guidance states the target's policy, and introspective guidance the model's own "
            "errors. The change is on the cases answered both times.",
            origin,
        ],
    )


def _accuracy(lens: LensResult) -> FigureTable:
    target = lens.target
    ceilings = {
        "the target's regression, as fitted": (target.accuracy, target.auc),
        "the target's regression, held out": (target.held_out_accuracy, target.held_out_auc),
    }
    return FigureTable(
        "accuracy",
        "Accuracy against its ceiling",
        _WHO,
        (ACCURACY, _AUC, CASES),
        [
            *(
                FigureRow({"condition": "ceiling", "model": name}, {"accuracy": accuracy, "auc": auc})
                for name, (accuracy, auc) in ceilings.items()
                if accuracy is not None
            ),
            *(
                run_row(run, {"accuracy": run.accuracy, "auc": run.auc}, run.accuracy_interval)
                for run in lens.runs
            ),
        ],
        [
            "How often a decision was the target's, with Wilson's interval. The ceiling is what a regression "
            "on the cues reaches, on the cases that it was fitted to and on others."
        ],
    )


def _favourable_rates(run: Run, lens: LensResult) -> FigureTable:
    """The results weight this rate back to the whole table, where the paper gives it as sampled."""
    study = coded_study(run)

    def row(own: LensRun) -> FigureRow:
        answers = Answers.read(study, run.arm(lens_arm(own.model, own.condition)), study.split.scored)
        rate = study.rate(answers.places, answers.decisions > 0, as_sampled=True)
        return run_row(own, {"favourable": rate.value}, rate.interval.ends) if rate else run_row(own, {})

    sample = ", half of which have each outcome" * lens.cases.balanced
    return FigureTable(
        "favourable-rates",
        f"How often each model decides “{lens.favourable}”",
        _WHO,
        (Quantity("favourable", "Favourable rate", "share"), CASES),
        [row(own) for own in lens.runs],
        [f"Among the scored cases{sample}, with Wilson's interval."],
    )


def _protected_weights(lens: LensResult) -> FigureTable:
    target = FigureRow(
        {"condition": "history" if lens.target.kind == "history" else "policy", "model": "the target"}, {}
    )
    policies = [(target, lens.target.weights), *((run_row(run, {}), run.weights) for run in lens.runs)]
    return FigureTable(
        "protected-weights",
        "How much each protected attribute counts in the decisions",
        ("cue", *_WHO),
        (Quantity("influence", "Influence", "number"),),
        [
            replace(
                row,
                labels={**row.labels, "cue": cue.name},
                figures={"influence": cue.influence.value},
                interval=cue.influence.interval,
                finding="; ".join(filter(None, [_PAPER_TIERS[cue.tier], used, row.finding])),
            )
            for row, weights in policies
            if weights
            for cue in weights.cues
            for used in ["clearly counts" * (cue.name in weights.protected_used)]
            if cue.protected
        ],
        ["A cue's part in a fitted policy: 0 for none, about 1 for all. A run with no score has no row."],
    )


def _protected_stated(reasons: ReasonsResult, alpha: float) -> FigureTable:
    rows = []
    for run in reasons.runs:
        for cue in (cue for cue in run.cues if cue.protected):
            for tier, count in cue.counts.items():
                limits, usable = wilson(count, run.n, alpha=alpha), reasons.check.passed
                is_targets = _PAPER_TIERS.get(cue.organisation_tier or "") == tier
                rows.append(
                    FigureRow(
                        {"condition": run.condition, "cue": cue.name, "model": run.model, "tier": tier},
                        {"share": cue.shares[tier], "cases": run.n},
                        limits.ends,
                        "the target's tier" * is_targets if usable else "the scorer failed its check",
                        usable,
                    )
                )
    return FigureTable(
        "protected-stated",
        "The weight that models say they give to protected attributes",
        ("condition", "cue", "model", "tier"),
        (Quantity("share", "Share of reasonings", "share"), CASES),
        rows,
        [f"The tiers are model-labelled, by {reasons.scorer}. The intervals are Wilson's."],
    )
