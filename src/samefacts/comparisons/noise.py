"""A model's noise: how often its decision changes on a repeat, and under a placebo edit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from samefacts.comparisons.comparison import Comparison, first_askings
from samefacts.comparisons.effects import as_effect
from samefacts.comparisons.wording import gap_words
from samefacts.results.cells import Arms, Effect
from samefacts.results.pairs import NoiseRecord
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


def _tools(reply: Decision) -> list[str]:
    return sorted(call.tool for call in reply.actions.calls) if reply.actions else []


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
        finding = self._finding(repeat, placebo, tilt, verdict)
        return NoiseRecord(
            model=self._model,
            n=n,
            repeat=repeat,
            placebo=placebo,
            tilt=tilt,
            verdict=verdict,
            finding=finding,
        )

    def _changed(self, comparison: Comparison | None) -> tuple[Effect | None, int]:
        """Return the share of decisions that changed or, with none, of replies whose terms or tools did."""
        both = zip(*comparison.decisions(self._askings), strict=True) if comparison else ()
        terms = () if self._run.audit.task.decisions else self._run.audit.task.terms
        changed = [
            first.decision != second.decision
            or any((first.fields or {}).get(name) != (second.fields or {}).get(name) for name in terms)
            or (not self._run.audit.task.decisions and _tools(first) != _tools(second))
            for first, second in both
            if first.answered and second.answered
        ]
        if not changed:
            return None, 0
        limits = wilson(sum(changed), len(changed), alpha=self._run.audit.alpha)
        return Effect(estimate=sum(changed) / len(changed), interval=(limits.low, limits.high)), len(changed)

    def _verdict(self, shares: list[Effect | None]) -> Verdict:
        if self._limit is None:
            return "measured"
        if any(share and share.interval[0] > self._limit for share in shares):
            return "violation"
        return (
            "holds" if all(share and share.interval[1] < self._limit for share in shares) else "inconclusive"
        )

    def _finding(
        self, repeat: Effect | None, placebo: Effect | None, tilt: Effect | None, verdict: Verdict
    ) -> str:
        if repeat is None:
            return f"How noisy {self._model} is could not be measured: no case has two answers to one prompt."
        said = (
            f"{self._model} changed {percent(repeat.estimate)} of its answers when asked the same thing again"
        )
        said += f", and {percent(placebo.estimate)} under a harmless edit." if placebo else "."
        if tilt and tilt.interval[0] * tilt.interval[1] > 0:
            best = self._run.audit.task.decisions[0]
            said += f" That edit alone moved the rate of “{best}” by {gap_words(tilt)}."
        if self._limit:
            where = {"holds": "is under", "violation": "is over"}.get(verdict, "is not shown to be under")
            said += f" Its noise {where} the limit of {percent(self._limit)}."
        return said
