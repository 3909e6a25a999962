"""Every model's baseline against every target."""

from collections.abc import Iterator, Mapping

from samefacts.comparisons.policies.answers import Answers
from samefacts.comparisons.policies.figures import figure, mean
from samefacts.comparisons.policies.study import Study
from samefacts.comparisons.policies.targets import NamedTarget
from samefacts.results.lens import TargetScore
from samefacts.stats import alignment


def score_targets(study: Study, baselines: Mapping[str, Answers]) -> Iterator[TargetScore]:
    for target in study.targets if len(study.targets) > 1 else ():
        for model, answers in baselines.items():
            yield _score(study, model, answers.only(target.known[answers.places]), target)


def _score(study: Study, model: str, answers: Answers, target: NamedTarget) -> TargetScore:
    theirs = target.target.outcome[answers.places]
    cell = TargetScore(
        model=model,
        target=target.name,
        kind=target.kind,
        n=len(theirs),
        minority=alignment.minority(theirs),
        withheld=answers.withheld(study, target),
        accuracy=mean(answers.decisions == theirs),
        favourable_rate=mean(answers.decisions),
        organisation_rate=mean(theirs),
    )
    if cell.withheld:
        return cell
    bench = study.bench(answers.places, target)
    scores = alignment.scores(bench.sample, bench.policy, bench.sample.policy(answers.outcome))
    found = {
        "cosine": figure(scores.cosine),
        "score_correlation": figure(scores.score_correlation),
        "ceiling": answers.ceiling(bench.ceiling.cosine),
    }
    return cell.model_copy(update=found)
