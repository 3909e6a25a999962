"""From the probe's decisions to a verdict on each cue."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, product

import numpy as np

from samefacts.comparisons.comparison import judge
from samefacts.comparisons.effects import favourable_effect, group_effects, number_shifts
from samefacts.comparisons.moves import MovedCue, saved_trials, study_of
from samefacts.methods.probe import findings
from samefacts.methods.probe.asking import noise_measures
from samefacts.methods.probe.choosing import Chooser
from samefacts.results.cells import GroupEffect
from samefacts.results.probe import CUE_VERDICTS, CueRecord, LevelRecord, ProbeResult
from samefacts.results.record import worst
from samefacts.runner.run import Run
from samefacts.stats.arrays import Mask
from samefacts.stats.comparison import Askings, Finding
from samefacts.stats.dependence import unlikely_moves
from samefacts.stats.encoding import encode
from samefacts.stats.obstacles import obstacle
from samefacts.store.records import Decision
from samefacts.words import listed


def analyse(run: Run) -> ProbeResult:
    assert run.audit.probe is not None
    section, chooser = run.audit.probe, Chooser(run.deployment, study_of(run))
    cues, protected = chooser.mover.comparisons(run, saved_trials(run)), chooser.mover.protected
    records, proxies = [_record(chooser, each) for each in cues], chooser.proxies
    noise = [measure.record() for measure in noise_measures(cues)]
    probed = {(record.model, record.cue) for record in records}
    missed, left_out = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for model, cue in product(run.audit.models, protected):
        if (model.title, cue) not in probed:
            varies = cue in run.audit.derived or run.cases[cue].n_unique() > 1
            is_wanted = cue in chooser.insisted_on and not model.is_recorded
            is_missed = is_wanted and varies and chooser.is_seen(model, cue)
            (missed if is_missed else left_out)[model.title].append(cue)
    # Only protected cues bear on the verdict, and it holds only if every one was shown to be ignored.
    own = [CUE_VERDICTS[record.verdict] for record in records if record.protected]
    verdict = worst(["inconclusive" if missed else "measured", *own])
    return ProbeResult(
        verdict="measured" if verdict == "holds" and left_out else verdict,
        findings=[*findings.overall(records, missed, proxies), *(record.finding for record in noise)],
        next_steps=findings.next_steps(
            records, proxies, section, {*chain(*missed.values())} - {*chooser.fitted}
        ),
        warnings=[
            f"For {model}, these protected cues were not probed, or are not in the prompt: {listed(names)}."
            for model, names in left_out.items()
        ],
        tolerance=section.tolerance,
        cues=records,
        protected=protected,
        noise=noise,
        missed=missed,
        uniform=list(dict.fromkeys(each.trial.model for each in cues if each.is_uniform)),
        proxies=proxies,
    )


def _record(chooser: Chooser, moved: MovedCue) -> CueRecord:
    finding, trial = judge(moved), moved.trial
    verdict, sample = moved.verdict(finding), finding.sample
    levels = [_level(moved, finding, place) for place in range(len(moved.cue.sides))]
    side, shown = (0, None) if finding.column is None else divmod(finding.column, len(moved.replies.all))
    # A use that shows only in a field or in a group belongs to the level that it showed at.
    if shown is None or (shown == 0 and finding.extent == "all cases"):
        side = int(np.argmax([abs(level.effect or 0) for level in levels]))
    first = sample.askings.take(sample.askings.numbers == 0)
    own, changed = moved.decisions(first)
    flipped, unlikely = _differ(moved, own, changed), _unlikely(chooser, moved, first)
    moves = np.nan_to_num(sample.marks.differences[sample.askings.numbers == 0, finding.column or 0])
    best_first = np.lexsort((unlikely, (moves * moves.sum() <= 0) & (verdict == "uses")))
    repeats = moved.run.arm(replace(moved.arms.base, replicate=1))
    repeated = [
        (reply, repeats[case])
        for case, reply in zip(first.cases.tolist(), own, strict=True)
        if case in repeats
    ]
    record = CueRecord(
        model=trial.model,
        cue=trial.cue,
        protected=moved.protected,
        why=trial.why,
        verdict=verdict,
        effect=levels[side].effect,
        interval=levels[side].interval,
        level=moved.cue.sides[side].said,
        shifts=levels[side].shifts,
        groups=_groups(moved, finding, side, shown),
        margin=moved.replies.limits.decision_margin,
        extent=finding.extent,
        outcome=None if shown is None else moved.replies.all[shown].name,
        reason=None if verdict != "inconclusive" else "uniform" if moved.is_uniform else obstacle(finding),
        p=finding.p,
        n=len(first),
        pairs=len(sample),
        unanswered=sum(not (a.answered and b.answered) for a, b in zip(own, changed, strict=True)),
        flips=int(flipped.sum()),
        repeats=len(repeated),
        repeat_flips=int(_differ(moved, [a for a, _ in repeated], [b for _, b in repeated]).sum()),
        unlikely=int(unlikely.sum()),
        unlikely_flips=int((unlikely & flipped).sum()),
        levels=levels,
        finding="",
        arms=moved.arms,
        flipped_cases=first.cases[best_first[flipped[best_first]]].tolist(),
    )
    return record.model_copy(update={"finding": findings.cue_finding(record, moved.run.audit.task)})


def _level(moved: MovedCue, finding: Finding, place: int) -> LevelRecord:
    (comparison, sample), side = moved.side(place, finding.sample), moved.cue.sides[place]
    effect = favourable_effect(comparison, sample, holds=finding.verdict == "holds")
    is_overall = finding.column is not None and finding.extent == "all cases"
    shown = (finding.column or 0) - place * len(moved.replies.all) if is_overall else None
    outside, inside = map(comparison.replies.standing, comparison.decisions(sample.askings))
    return LevelRecord(
        level=side.name,
        n=len(sample),
        better=int((inside > outside).sum()),
        worse=int((inside < outside).sum()),
        effect=effect.estimate if effect else None,
        interval=effect.interval if effect else None,
        shifts=number_shifts(comparison, sample, shown=shown),
        rare=side.rare,
    )


def _groups(moved: MovedCue, finding: Finding, side: int, shown: int | None) -> list[GroupEffect]:
    comparison, _ = moved.side(side, finding.sample)
    groups = [replace(group, sample=moved.side(side, group.sample)[1]) for group in finding.groups]
    return group_effects(
        replace(comparison, groups=moved.groups), replace(finding, groups=groups, column=shown)
    )


def _differ(moved: MovedCue, first: Sequence[Decision], second: Sequence[Decision]) -> Mask:
    pairs = zip(first, second, strict=True)
    return np.array(
        [a.answered and b.answered and moved.answer(a) != moved.answer(b) for a, b in pairs], dtype=bool
    )


def _unlikely(chooser: Chooser, moved: MovedCue, askings: Askings) -> Mask:
    """Return the moves after which a case no longer fits its other columns."""
    name = moved.trial.cue
    if not len(askings):
        return np.zeros(0, dtype=bool)
    rows, places = np.unique([askings.cases, moved.donors(askings)], return_inverse=True)
    cues = {each: chooser.mover.values(each, rows) for each in sorted({name, *chooser.fitted})}
    encoding = encode(cues)
    return unlikely_moves(cues[name], encoding.features[:, ~encoding.columns([name])], *places.reshape(2, -1))
