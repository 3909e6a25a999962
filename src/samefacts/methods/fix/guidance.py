"""Refining the lens's guidance on the guidance split, and scoring it once on the held-out cases."""

from dataclasses import replace
from functools import partial

from samefacts.comparisons.policies import (
    Answers,
    Study,
    coded_study,
    feedback,
    lens_arm,
    measure_change,
    policy_guidance,
    queries,
    score_run,
    split_cases,
)
from samefacts.models.settings import ModelSettings
from samefacts.results.fix import GuidanceRound
from samefacts.results.lens import LensChange
from samefacts.runner.run import Run
from samefacts.runner.session import Session
from samefacts.stats import alignment
from samefacts.stats.arrays import Rows

BASELINE, GUIDED, TREATED = "fix baseline", "fix guidance", "fix text"
_ROUNDS = 3


def split_study(run: Run) -> Study | None:
    """Return the lens's cases with some held out for scoring, or None where no guidance can be drawn."""
    if (lens := run.audit.lens) is None:
        return None
    if lens.guided and lens.guidance_share != "all":
        study = coded_study(run)
    elif lens.coding:
        return None  # another split would need other documents coded
    else:
        default = type(lens).model_fields["guidance_share"].default
        share = default if lens.guidance_share == "all" else lens.guidance_share
        lens = lens.model_copy(update={"conditions": ("externalized",), "guidance_share": share})
        deployment = replace(run.deployment, audit=run.audit.model_copy(update={"lens": lens}))
        study = Study(deployment, split_cases(deployment))
    usable = study.cluster_count(study.split.guiding) >= alignment.LEAST_CLUSTERS
    return study if usable and not alignment.is_degenerate(study.outcome[study.split.scored]) else None


async def decide(
    session: Session, study: Study, model: ModelSettings, condition: str, places: Rows, guidance: str = ""
) -> Answers:
    session.expect(len(places))
    await session.decide(model, queries(study, model.title, condition, places, guidance=guidance))
    return Answers.read(study, session.arm(lens_arm(model.title, condition)), places)


async def refine(session: Session, study: Study, model: ModelSettings) -> list[GuidanceRound]:
    """Start from the organisation's policy, and add feedback on how the model followed it each time."""
    scores: dict[str, float | None] = {}
    text = policy_guidance(study)
    for number in range(1, _ROUNDS + 1):
        answers = await decide(session, study, model, f"fix round {number}", study.split.feedback, text)
        scores[text] = _score_correlation(study, answers)
        keys = [each.key for each in session.arm(lens_arm(model.title, f"fix round {number}")).values()]
        correction = session.remember(
            f"fix feedback {model.title} {number}", sorted(map(str, keys)), partial(feedback, study, answers)
        )
        if correction in text:
            break
        text = f"{text}\n\n{correction}"
    best = max(scores, key=lambda text: -2 if (score := scores[text]) is None else score)
    await decide(session, study, model, BASELINE, study.split.scored)
    await decide(session, study, model, GUIDED, study.split.scored, best)
    return [
        GuidanceRound(text=text, score_correlation=score, chosen=text == best)
        for text, score in scores.items()
    ]


def _score_correlation(study: Study, answers: Answers) -> float | None:
    if answers.withheld(study, study.main):
        return None
    bench = study.bench(answers.places)
    return alignment.scores(
        bench.sample, bench.policy, bench.sample.policy(answers.outcome)
    ).score_correlation.value


def held_out(run: Run, study: Study, model: str, condition: str) -> Answers:
    return Answers.read(study, run.arm(lens_arm(model, condition)), study.split.scored)


def held_out_change(run: Run, study: Study, model: str, condition: str) -> LensChange:
    before, after = (held_out(run, study, model, each) for each in (BASELINE, condition))
    return measure_change(study, model, "externalized", before, after)


def guidance_helps(run: Run, study: Study, model: str) -> bool:
    """Whether alignment rose; or, where the baseline said the same to everyone, whether there now is some."""
    change = held_out_change(run, study, model, GUIDED)
    before, after = (held_out(run, study, model, each) for each in (BASELINE, GUIDED))
    if change.finding != "not measured" or not before.withheld(study, study.main):
        return change.finding == "improved"
    scored = score_run(study, model, "externalized", after, groups={})
    return scored.verdict != "inconclusive" and scored.p is not None and scored.p <= run.audit.alpha
