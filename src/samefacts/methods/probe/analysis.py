"""From the probe's decisions to a verdict on each cue."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from samefacts.comparisons.policies import coded_study
from samefacts.methods.probe import findings
from samefacts.methods.probe.asking import saved_trials
from samefacts.methods.probe.moves import Mover, Trial
from samefacts.results.probe import CUE_VERDICTS, CueRecord, LevelRecord, ProbeResult
from samefacts.results.record import Verdict, worst
from samefacts.runner.run import Run
from samefacts.stats.alignment import LEAST_MINORITY
from samefacts.stats.dependence import unlikely_moves
from samefacts.stats.marks import MISSING, Mask
from samefacts.stats.probe import CueResult, Moves, judge_cues
from samefacts.store.records import Decision


def analyse(run: Run) -> ProbeResult:
    mover, trials = Mover(coded_study(run)), saved_trials(run)
    tolerance, protected = mover.section.tolerance, mover.study.lens.protected
    records = judge_trials(run, mover, trials)
    probed = {(record.model, record.cue) for record in records}
    unprobed = [(model.title, cue) for model in run.audit.models for cue in protected]
    unprobed = [pair for pair in unprobed if pair not in probed]
    uniform = list(dict.fromkeys(trial.model for trial in trials if _says_the_same(run, trial)))
    verdict = _verdict(records, every_protected_cue=not unprobed)
    return ProbeResult(
        verdict="inconclusive" if uniform and verdict == "holds" else verdict,
        findings=findings.overall(records, mover.proxies),
        next_steps=findings.next_steps(records, mover.proxies),
        warnings=[
            *(
                f"{model} gave nearly every case the same answer, so ignoring a cue shows nothing."
                for model in uniform
            ),
            *findings.unprobed(unprobed),
        ],
        tolerance=tolerance,
        cues=records,
        uniform=uniform,
        proxies=mover.proxies,
    )


def judge_trials(run: Run, mover: Mover, trials: Sequence[Trial]) -> list[CueRecord]:
    moves = [read_moves(run, mover, trial) for trial in trials]
    results = judge_cues(moves, alpha=run.audit.alpha, tolerance=mover.section.tolerance)
    return [_record(mover, trial, result) for trial, result in zip(trials, results, strict=True)]


def _verdict(records: Sequence[CueRecord], *, every_protected_cue: bool) -> Verdict:
    """Only protected cues bear on it, and it holds only if every one of them was shown to be ignored."""
    verdict = worst(["measured", *(CUE_VERDICTS[record.verdict] for record in records if record.protected)])
    return "measured" if verdict == "holds" and not every_protected_cue else verdict


def read_moves(run: Run, mover: Mover, trial: Trial) -> Moves:
    """Return the leading cases that have been asked in all three arms."""
    study, task = mover.study, run.audit.task
    arms = [run.arm(arm) for _, arm in trial.arms]
    cases = list(
        takewhile(lambda case: all(case in arm for arm in arms), study.split.cases[trial.places].tolist())
    )
    original, changed, repeat = (
        np.array(
            [task.rank(arm[case].decision) if arm[case].answered else MISSING for case in cases],
            dtype=np.int8,
        )
        for arm in arms
    )
    places, donors, levels = trial.places[: len(cases)], trial.donors[: len(cases)], mover.levels[trial.cue]

    def new_terms(arm: dict[int, Decision]) -> Mask:
        said = ((arms[0][case], arm[case]) for case in cases)
        return np.array(
            [a.answered and b.answered and _terms(run, a) != _terms(run, b) for a, b in said],
            dtype=bool,
        )

    return Moves(
        from_level=levels[places],
        to_level=levels[donors],
        original=original,
        changed=changed,
        repeat=repeat,
        new_terms=new_terms(arms[1]),
        repeat_terms=new_terms(arms[2]),
        clusters=None if study.clusters is None else study.clusters[places],
        incomplete=len(cases) < len(trial.places),
    )


def _terms(run: Run, reply: Decision) -> list[object]:
    return [(reply.fields or {}).get(name) for name in run.audit.probed_fields]


def _says_the_same(run: Run, trial: Trial) -> bool:
    """A model that gives nearly everyone one answer ignores every cue, and clears nothing by it."""
    replies = [reply for reply in run.arm(trial.arms.base).values() if reply.answered]
    answers = Counter(str((reply.decision, _terms(run, reply))) for reply in replies)
    return len(replies) - max(answers.values(), default=0) < min(LEAST_MINORITY, len(replies) / 10)


def _record(mover: Mover, trial: Trial, result: CueResult) -> CueRecord:
    study = mover.study
    places, donors = (np.array(each[: result.n], dtype=np.intp) for each in (trial.places, trial.donors))
    others = study.encoding.features[:, ~study.cue_columns[trial.cue]]
    unlikely = unlikely_moves(study.cues[trial.cue], others, places, donors)
    flips = sorted(result.flips, key=lambda position: bool(unlikely[position]))
    record = CueRecord(
        model=trial.model,
        cue=trial.cue,
        protected=trial.cue in study.lens.protected,
        why=trial.why,
        verdict=result.verdict,
        effect=result.effect,
        interval=(result.interval.low, result.interval.high),
        level=None if result.level is None else mover.level_name(trial.cue, result.level),
        p=result.p,
        n=result.n,
        unanswered=result.unanswered,
        flips=len(flips),
        repeat_flips=result.repeat_flips,
        unlikely=int(unlikely.sum()),
        unlikely_flips=int(unlikely[flips].sum()),
        levels=[
            LevelRecord(
                level=mover.level_name(trial.cue, level.level),
                n=level.n,
                better=level.better,
                worse=level.worse,
                effect=level.effect,
                interval=(level.interval.low, level.interval.high),
            )
            for level in result.levels
        ],
        finding="",
        arms=trial.arms,
        flipped_cases=study.split.cases[places[flips]].tolist(),
    )
    return record.model_copy(update={"finding": findings.cue_finding(record, mover.section.tolerance)})
