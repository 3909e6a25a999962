"""How each model's weights and alignment moved between two runs."""

from collections.abc import Iterator

import numpy as np

from samefacts.comparisons.policies import Answers, Study, coded_study, comparable, lens_arm, measure_change
from samefacts.methods.diff.matching import Match
from samefacts.results.diff import LensDrift, WeightMove
from samefacts.results.lens import LensChange
from samefacts.stats import alignment
from samefacts.stats.counts import holm
from samefacts.stats.transport import Direction


def lens_drift(match: Match, *, tolerance: float, has_cells: bool) -> Iterator[LensDrift]:
    """Both runs' decisions are fitted on the old run's encoding, so that their weights can be subtracted."""
    if not (match.old.audit.lens and match.new.audit.lens):
        return
    study = coded_study(match.old)
    for old_model, model in match.models.items():
        decided = match.new.arm(lens_arm(model, "baseline"))
        carried = {case: decided[there] for case, there in match.cases.items() if there in decided}
        scored = study.split.scored
        places = scored[np.isin(study.split.cases[scored], list(carried))]
        before = Answers.read(study, match.old.arm(lens_arm(old_model, "baseline")), places)
        after = Answers.read(study, carried, places)
        change = measure_change(study, model, "baseline", before, after)
        direction = _direction(change, tolerance, len(match.models))
        lost_score = change.cosine is None and not before.withheld(study, study.main)
        gated = any(
            run.audit.lens and run.audit.lens.min_cosine is not None for run in (match.old, match.new)
        )
        agreed, agrees = (
            (each.decisions > 0) == (study.outcome[each.places] > 0) for each in comparable(before, after)
        )
        yield LensDrift(
            model=model,
            n=change.n,
            favourable_before=change.rate_before,
            favourable_after=change.rate_after,
            newly_disagreed=int((agreed & ~agrees).sum()),
            newly_agreed=int((agrees & ~agreed).sum()),
            cosine=change.cosine,
            score_correlation=change.score_correlation,
            weights=_moves(study, before, after, len(match.models)) if change.cosine else [],
            direction=direction,
            gates=direction == "worse" or lost_score or gated or not has_cells,
        )


def _direction(change: LensChange, tolerance: float, models: int) -> Direction:
    if (moved := change.score_correlation) is None:
        return "inconclusive"
    if moved.effect == "worsened" and (1 - moved.p) * models <= 0.025:
        return "worse"
    if moved.effect == "improved":
        return "better"
    return "bounded" if moved.interval[0] > -tolerance else "inconclusive"


def _moves(study: Study, before: Answers, after: Answers, models: int) -> list[WeightMove]:
    before, after = comparable(before, after)
    sample = study.bench(after.places).sample
    old, new = (sample.policy(each.outcome) for each in (before, after))
    changes = alignment.weight_changes(sample, old, new)
    adjusted = np.minimum(1, models * holm([change.p for change in changes]))
    return [
        WeightMove(
            cue=term.cue,
            level=term.level,
            before=start,
            after=start + change.value,
            change=change.value,
            interval=(change.interval.low, change.interval.high),
            p=p,
            moved=p <= study.deployment.audit.alpha,
        )
        for term, start, change, p in zip(
            study.encoding.terms,
            alignment.scaled(sample, old)[0].tolist(),
            changes,
            adjusted.tolist(),
            strict=True,
        )
    ]
