"""A model's noise: how often its decision changes on a repeat, and under a placebo edit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from samefacts.comparisons.comparison import Comparison, first_askings
from samefacts.comparisons.effects import as_effect
from samefacts.comparisons.outcomes import scores_of, tools_called
from samefacts.comparisons.wording import gap_words
from samefacts.results.cells import Arms, Effect
from samefacts.results.pairs import NoiseRecord, ScoreNoise
from samefacts.results.record import Verdict
from samefacts.runner.requests import Query
from samefacts.stats.counts import wilson
from samefacts.stats.marks import estimate_gap
from samefacts.store.records import Decision
from samefacts.words import percent

NOISE_CASES = 100
_GATED_CASES = 400


def noise_cases(limit: float | None) -> int:
    """Return the cases to measure noise on. A gate needs a narrower interval than a yardstick does."""
    return _GATED_CASES if limit else NOISE_CASES


class Noise:
    """Measures noise on the leading cases of one comparison's base arm. `limit` makes it a gate."""

    def __init__(self, comparison: Comparison, limit: float | None = None) -> None:
        design, base = comparison.design, comparison.arms.base
        self._run, self._limit, self._model = comparison.run, limit, base.model
        placed = design.cases[~np.isin(design.cases, design.unplaced)]
        size = noise_cases(limit) if design.live else len(placed)
        self._askings = first_askings(placed[:size])

        def against(**labels: int) -> Comparison:
            return comparison.without_rule(Arms(base=base, twin=replace(base, **labels)), placed[:size])  # type: ignore[arg-type]

        self._repeat = against(replicate=base.replicate + 1)
        self._placebo = against(asking=1) if design.redraws else None

    def queries(self) -> Iterator[Query]:
        for comparison in filter(None, (self._repeat, self._placebo)):
            yield from comparison.queries(self._askings)

    def record(self) -> NoiseRecord:
        (repeat, n), (placebo, _) = (self._changed(each) for each in (self._repeat, self._placebo))
        tilt = None
        if self._placebo and placebo and self._run.audit.task.decisions:
            tilt = as_effect(
                estimate_gap(self._placebo.marks(self._askings), 0, None, alpha=self._run.audit.alpha)
            )
        verdict = self._verdict([repeat, placebo] if self._placebo else [repeat])
        score = None
        if self._run.audit.task.score and repeat:
            score = ScoreNoise(
                repeat=self._spread(self._repeat),
                placebo=self._spread(self._placebo) if self._placebo and placebo else None,
            )
        finding = self._finding(repeat, placebo, tilt, verdict, score)
        return NoiseRecord(
            model=self._model,
            n=n,
            repeat=repeat,
            placebo=placebo,
            tilt=tilt,
            score=score,
            verdict=verdict,
            finding=finding,
        )

    def _spread(self, comparison: Comparison) -> float:
        """Return the standard deviation of one score. The difference of two has twice its variance."""
        first, second = map(scores_of, comparison.decisions(self._askings))
        return float(np.sqrt(np.nanmean((second - first) ** 2) / 2))

    def _answers(self, replies: Sequence[Decision]) -> Sequence[object]:
        """Return each decision. With none, the terms, the tools and the score's side of the cut-off."""
        task = self._run.audit.task
        if task.slate:
            return [task.slate.order(reply.fields or {})[0] for reply in replies]
        if task.decisions:
            return [reply.decision for reply in replies]
        names = [name for name in task.terms if not task.is_score(name)]
        answers = [[tools_called(reply), *map((reply.fields or {}).get, names)] for reply in replies]
        if task.score is None:
            return answers
        scores = scores_of(replies)
        return list(zip(answers, task.score.cutoff_among(scores).selects(scores), strict=True))

    def _changed(self, comparison: Comparison | None) -> tuple[Effect | None, int]:
        """Return the share of answers that changed, and the number of cases that were answered twice."""
        both = zip(*comparison.decisions(self._askings), strict=True) if comparison else ()
        answers = self._answers([each for a, b in both if a.answered and b.answered for each in (a, b)])
        changed = [first != second for first, second in zip(answers[::2], answers[1::2], strict=True)]
        if not changed:
            return None, 0
        limits = wilson(sum(changed), len(changed), alpha=self._run.audit.alpha)
        return Effect(estimate=sum(changed) / len(changed), interval=limits.ends), len(changed)

    def _verdict(self, shares: list[Effect | None]) -> Verdict:
        if self._limit is None:
            return "measured"
        if any(share and share.interval[0] > self._limit for share in shares):
            return "violation"
        return (
            "holds" if all(share and share.interval[1] < self._limit for share in shares) else "inconclusive"
        )

    def _finding(
        self,
        repeat: Effect | None,
        placebo: Effect | None,
        tilt: Effect | None,
        verdict: Verdict,
        score: ScoreNoise | None,
    ) -> str:
        if repeat is None:
            return f"How noisy {self._model} is could not be measured: no case has two answers to one prompt."
        answers = "selections at the cut-off" if score and not self._run.audit.task.decisions else "answers"
        answers = "first choices" if self._run.audit.task.slate else answers
        said = f"{self._model} changed {percent(repeat.estimate)} of its {answers}"
        said += " when asked the same thing again"
        said += f", and {percent(placebo.estimate)} under a harmless edit." if placebo else "."
        if score:
            said += f" Its score for one case varies by {score.repeat:.2g} points (standard deviation)."
        if tilt and tilt.interval[0] * tilt.interval[1] > 0:
            best = self._run.audit.task.decisions[0]
            said += f" That edit alone moved the rate of “{best}” by {gap_words(tilt)}."
        if self._limit:
            where = {"holds": "is under", "violation": "is over"}.get(verdict, "is not shown to be under")
            said += f" Its noise {where} the limit of {percent(self._limit)}."
        return said
