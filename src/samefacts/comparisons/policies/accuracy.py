"""Whether accuracy goes with alignment, across models and their conditions."""

from collections.abc import Iterable, Sequence

from samefacts.models.settings import ModelSettings
from samefacts.results.lens import AlignmentAccuracy, LensRun
from samefacts.stats.agreement import correlation
from samefacts.stats.association import GroupedPoints, grouped_correlation


def is_complete(run: LensRun) -> bool:
    return bool(run.n) and not run.not_asked and run.code != "unanswered"


def scored_runs(runs: Iterable[LensRun]) -> list[LensRun]:
    return [run for run in runs if run.cosine is not None and is_complete(run)]


def points_of(runs: Sequence[LensRun], models: Iterable[ModelSettings]) -> GroupedPoints:
    """Return each run's alignment and accuracy, grouped by its model."""
    # One model under two labels is still one model. Only a label tells Python functions apart.
    names = {each.title: each.title if each.abilities.sees_whole_case else each.model for each in models}
    return GroupedPoints(
        [run.cosine or 0 for run in runs],
        [run.accuracy or 0 for run in runs],
        [names[run.model] for run in runs],
    )


def alignment_accuracy(points: GroupedPoints, alpha: float) -> AlignmentAccuracy | None:
    if (found := correlation(points.x, points.y)) is None:
        return None
    limits = grouped_correlation(points, alpha=alpha)
    interval = limits.ends if limits else None
    return AlignmentAccuracy(r=found.value, p=found.p, runs=len(points.x), interval=interval)
