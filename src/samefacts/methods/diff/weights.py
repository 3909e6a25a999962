"""How each model's weights and alignment moved between two runs."""

from collections.abc import Iterator
from copy import copy

import numpy as np

from samefacts.audit.rules.judging import Mark
from samefacts.comparisons.comparison import Comparison, judge
from samefacts.comparisons.outcomes import Limits, Outcomes
from samefacts.comparisons.policies import Answers, Study, coded_study, comparable, lens_arm, measure_change
from samefacts.comparisons.stability import stability
from samefacts.methods.diff.matching import Match, in_new_run
from samefacts.results.cells import Arms, Direction
from samefacts.results.diff import ArmChange, LensDrift, WeightMove
from samefacts.results.lens import LensChange
from samefacts.stats import alignment
from samefacts.stats.comparison import Design
from samefacts.stats.counts import holm
from samefacts.store.records import Decision


def lens_drift(match: Match, *, has_cells: bool) -> Iterator[LensDrift]:
    """Yield each model's drift. Both runs are fitted on the old one's encoding, so that weights subtract."""
    if not (match.old.audit.lens and match.new.audit.lens):
        return
    study, audits = coded_study(match.old), (match.old.audit, match.new.audit)
    sections = (section for audit in audits for section in (audit.pairs, audit.probe) if section)
    tolerance = min((section.tolerance for section in sections), default=Limits().tolerance)
    gated = any(audit.lens and audit.lens.min_cosine is not None for audit in audits)
    for old_model, model in match.models.items():
        decided = match.new.arm(lens_arm(model, "baseline"))
        carried = {
            case: match.as_old(decided[there]) for case, there in match.cases.items() if there in decided
        }
        scored = study.split.scored
        places = scored[np.isin(study.split.cases[scored], list(carried))]
        before = Answers.read(study, match.old.arm(lens_arm(old_model, "baseline")), places)
        after = Answers.read(study, carried, places)
        change = measure_change(study, model, "baseline", before, after)
        direction = _direction(change, tolerance, study.alpha / len(match.models))
        lost_score = change.cosine is None and not before.withheld(study, study.main)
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
            replies=_replies(match, study, old_model, carried, tolerance),
        )


def _replies(
    match: Match, study: Study, model: str, carried: dict[int, Decision], tolerance: float
) -> ArmChange:
    """Compare the replies themselves: weights can stay while the bar for approval moves, or a field does."""
    view, task, arm = copy(match.old), match.old.audit.task, lens_arm(model, "baseline")
    view.decisions = {arm: dict(match.old.arm(arm)), in_new_run(arm): carried}
    theirs = dict(zip(study.split.cases.tolist(), (study.outcome > 0).tolist(), strict=True))

    def agrees(case: int, reply: Decision) -> Mark:
        return Mark.KEPT if (reply.decision == task.decisions[0]) == theirs[case] else Mark.BROKEN

    cases = np.array([case for case in theirs if case in carried and case in view.arm(arm)], dtype=np.intp)
    design = Design(
        outcomes=(),
        cases=cases,
        clusters=view.deployment.clusters,
        alpha=study.alpha,
        family=len(match.models),
        step=None,
        most=len(cases),
        live=False,
    )
    cell = Comparison(view, Arms(base=arm, twin=arm), Outcomes(task, Limits(tolerance)), design)
    standards = {"how often they get the organisation's decision": agrees}
    check = stability(cell, arm, in_new_run(arm), accuses_gains=False, cancels=False, standards=standards)
    return check.record(judge(check), "the lens's cases")


def _direction(change: LensChange, tolerance: float, alpha: float) -> Direction:
    if (moved := change.score_correlation) is None:
        return "inconclusive"
    if moved.effect == "worsened" and 1 - moved.p <= alpha / 2:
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
            level="a rare value" if is_rare else term.level,
            before=start,
            after=start + change.value,
            change=change.value,
            interval=change.interval.ends,
            p=p,
            moved=p <= study.alpha,
        )
        for term, is_rare, start, change, p in zip(
            study.encoding.terms,
            study.rare_terms.tolist(),
            alignment.scaled(sample, old)[0].tolist(),
            changes,
            adjusted.tolist(),
            strict=True,
        )
    ]
