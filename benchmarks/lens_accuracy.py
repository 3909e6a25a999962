"""Simulate the lens statistics where the truth is known, and time them against scikit-learn.

    python benchmarks/lens_accuracy.py [--runs 400] [--seed 0] [--gate]

Cases are shaped like German Credit: 600 of them, in 61 columns. Exits 1 if a figure misses its bound by more
than Monte Carlo error allows.
"""

import argparse
import sys
import time
from collections import defaultdict
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

from samefacts.api.loading import load
from samefacts.comparisons.policies import Answers, Study, judge_gate, split_cases
from samefacts.comparisons.policies.study import Bench
from samefacts.comparisons.policies.weights import differences
from samefacts.stats import alignment
from samefacts.stats.encoding import Categories, encode
from samefacts.stats.policies import FittedCases, TargetPolicy, cosine
from samefacts.stats.resampling import stratified_part
from samefacts.stats.ridge import logistic
from samefacts.stats.tiers import importance, influence, tiers
from samefacts.store.records import Decision, Status

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.credit_like import WEIGHTS, decide, draw, draw_cues

CASES = 600
SHUFFLES = 199
# Like the bank on the first nine cues, against it on the tenth, and half as keen on the rest.
PARTIAL = WEIGHTS * np.select([np.arange(61) < 16, np.arange(61) < 26], [1, -0.3], 0.5)


def tiers_of(sample, encoding, policy):
    cues = list(dict.fromkeys(term.cue for term in encoding.terms))
    found = tiers([importance(sample, policy, encoding.columns([cue])) for cue in cues])
    return dict(zip(cues, found, strict=True))


def one_audit(rng):
    """Everything that one simulated audit yields, by name."""
    encoding, log_odds, outcome = draw(rng, CASES)
    sample, target = FittedCases(encoding.features, seed=int(rng.integers(2**31))), TargetPolicy(outcome)
    bank, partial = sample.target_policy(target), encoding.features @ PARTIAL
    outcomes = {
        "stochastic imitator": decide(rng, log_odds),
        "deterministic imitator": 1.0 * (log_odds > 0),
        "imitator's probabilities": logistic(log_odds),
        "partly aligned model": decide(rng, partial),
    }
    policies = {name: sample.policy(values) for name, values in outcomes.items()}
    found = {name: alignment.scores(sample, bank, policy) for name, policy in policies.items()}
    before = policies["partly aligned model"]
    found["same policy"] = alignment.change(sample, bank, before, sample.policy(decide(rng, partial)))
    consistent = sample.policy(1.0 * (partial > np.median(partial)))
    found["gain"] = alignment.change(sample, bank, consistent, policies["deterministic imitator"])
    found["ceiling"] = alignment.noise_ceiling(sample, target).cosine
    for name, chance in {
        "coin flips": decide(rng, np.zeros(CASES)),
        "random probabilities": rng.random(CASES),
    }.items():
        found[name] = alignment.permutation_test(sample, target, chance, shuffles=SHUFFLES).cosine
    parts = {term.cue: encoding.columns([term.cue]) for term in encoding.terms}
    for name in ("stochastic imitator", "deterministic imitator"):
        found[name, "differs"] = any(
            each.finding for each in differences(Bench(sample, target), policies[name], parts, alpha=0.05)
        )
    found["unused cue"] = influence(sample, bank, parts["years"]).interval.low > 0
    for rarer in (3, 30, 60):
        found[rarer] = cosine(
            bank.fit.weights, sample.ridge.fit(log_odds >= np.sort(log_odds)[rarer]).weights
        )
    return found


def irrelevant_cue_is_strong(rng):
    cues = draw_cues(rng, CASES)
    outcome = decide(rng, encode(cues).features @ WEIGHTS)
    encoding = encode({**cues, "noise": Categories(rng.integers(10, size=CASES), list("abcdefghij"))})
    sample = FittedCases(encoding.features)
    return tiers_of(sample, encoding, sample.policy(outcome))["noise"] == "strong"


def guided_cosines(rng):
    """An obedient model's cosine with a coin-flipping bank: guided from other cases, then from the same."""
    encoding, outcome = encode(draw_cues(rng, CASES)), decide(rng, np.zeros(CASES))
    part = stratified_part(outcome > 0, FittedCases(encoding.features).clusters, 0.4, rng)
    for source, scored in ((part, ~part), (slice(None), slice(None))):
        sample = FittedCases(encoding.features[source])
        policy = sample.policy(outcome[source])
        tier = tiers_of(sample, encoding, policy)
        sizes = [{"strong": 3, "moderate": 2, "weak": 1}[tier[term.cue]] for term in encoding.terms]
        scores = encoding.features[scored] @ (np.sign(policy.fit.weights) * sizes)
        ridge = FittedCases(encoding.features[scored]).ridge
        yield cosine(ridge.fit(outcome[scored]).weights, ridge.fit(scores > np.median(scores)).weights)


def clustered_coin_flips_reject(rng):
    """Each case appears five times, with one coin flip for all five."""
    encoding, _, outcome = draw(rng, CASES // 5)
    rows = np.repeat(np.arange(CASES // 5), 5)
    sample, flips = FittedCases(encoding.features[rows], clusters=rows), decide(rng, np.zeros(CASES // 5))
    return (
        alignment.permutation_test(sample, TargetPolicy(outcome[rows]), flips[rows], shuffles=39).cosine
        <= 0.05
    )


def accuracy(runs, rng):
    """Yield each figure's name, its value in each run, and its bounds if it has any."""
    audits = defaultdict(list)
    for _ in range(runs):
        for name, value in one_audit(rng).items():
            audits[name].append(value)
    for name in (
        "stochastic imitator",
        "deterministic imitator",
        "imitator's probabilities",
        "partly aligned model",
    ):
        for score in ("cosine", "score_correlation"):
            estimates = [getattr(found, score) for found in audits[name]]
            truth = np.mean([estimate.value for estimate in estimates])
            yield f"{name}: mean {score}", [truth], None
            yield (
                f"{name}: coverage of {score}",
                [e.interval.low <= truth <= e.interval.high for e in estimates],
                (0.93, 1),
            )
    for end in ("low", "high"):
        yield f"ceiling: mean {end} end", [getattr(ceiling, end) for ceiling in audits["ceiling"]], None
    for name in ("coin flips", "random probabilities"):
        yield f"{name}: rejected", [p <= 0.05 for p in audits[name]], (0, 0.05)
    yield "clustered coin flips: rejected", [clustered_coin_flips_reject(rng) for _ in range(runs)], (0, 0.05)
    for score in ("cosine", "score_correlation"):
        same, gain = ([getattr(found, score) for found in audits[name]] for name in ("same policy", "gain"))
        yield f"no change: {score} called changed", [estimate.p < 0.05 for estimate in same], (0, 0.07)
        yield f"real gain: mean change in {score}", [estimate.value for estimate in gain], None
        yield f"real gain: {score} called improved", [estimate.interval.low > 0 for estimate in gain], None
    for name in ("stochastic imitator", "partly aligned model"):
        cosines = [found.cosine for found in audits[name]]
        truth = np.mean([estimate.value for estimate in cosines])
        verdicts = np.array(
            [
                alignment.gate(estimate.interval, estimate.interval, minimum=truth, reliability=ceiling.low)
                for estimate, ceiling in zip(cosines, audits["ceiling"], strict=True)
            ]
        )
        yield f"{name} at the gate: holds", verdicts == "holds", (0, 0.025)
        yield f"{name} at the gate: violation", verdicts == "violation", (0, 0.03)

    for name in ("stochastic imitator", "deterministic imitator"):
        yield f"{name}: some cue called different", audits[name, "differs"], (0, 0.05)
    yield "unused cue: influence called above zero", audits["unused cue"], (0, 0.05)
    for rarer in (3, 30, 60):
        yield f"imitator with {rarer} in the rarer class: mean cosine", audits[rarer], None
    yield (
        "irrelevant ten-level cue: called strong",
        [irrelevant_cue_is_strong(rng) for _ in range(runs)],
        (0, 0.02),
    )
    apart, together = zip(*(guided_cosines(rng) for _ in range(runs)), strict=True)
    yield "coin-flip bank, guidance from other cases: mean cosine", apart, (-0.02, 0.02)
    yield "coin-flip bank, guidance from the scored cases: mean cosine", together, None


def gate_holds(rng, cases, *, model, related=0.0, shift=0.0, sex=0.0, minimum=0.5, **lens):
    """Whether the product's whole gate passes a noisy model of a bank that goes by score and debt.

    Args:
        model: Its weights on score, area and debt. Area correlates with score at `related`.
    """
    score, debt, other = rng.normal(size=(3, cases))
    table = {"score": score, "area": related * score + np.sqrt(1 - related**2) * other, "debt": debt}
    male = rng.random(cases) < 0.5
    own = np.column_stack(list(table.values())) @ model + shift + sex * (male - 0.5)
    table |= {"male": male, "result": decide(rng, 2 * score - debt)}
    return holds(
        table,
        decide(rng, own),
        cues=["score", "area", "debt", "male"],
        protected="male",
        min_cosine=minimum,
        **lens,
    )


def credit_imitator_holds(rng):
    cues = draw_cues(rng, CASES)
    log_odds = encode(cues).features @ WEIGHTS
    table = {
        name: np.array(cue.levels)[cue.codes] if isinstance(cue, Categories) else cue
        for name, cue in cues.items()
    }
    table["result"] = decide(rng, log_odds)
    return holds(table, decide(rng, log_odds), cues=list(cues), protected="years", min_cosine=0.4)


def holds(table, decisions, **lens):
    settings = {
        "models": ["recorded/said"],
        "cases": "cases.csv",
        "task": {"decisions": ["approve", "deny"]},
        "lens": {"outcome": {"column": "result", "favourable": 1}, **lens},
    }
    said = np.where(decisions, "approve", "deny")
    deployment, _ = load(settings, cases=pl.DataFrame(table | {"said": said}))
    study = Study(deployment, split_cases(deployment))
    arm = {case: Decision(Status.ANSWERED, str(each)) for case, each in enumerate(said)}
    return (
        judge_gate(study, Answers.read(study, arm, study.split.scored), lens["min_cosine"]).verdict == "holds"
    )


def whole_gate(runs, rng):
    """Yield how often each kind of model passes, as `accuracy` does."""
    faithful, proxy, never = (2, 0, -1), (0, 2, -1), (0, 0.025)
    kinds = {
        "faithful, 300 cases": (300, {"model": faithful}, (0.85, 1)),
        "faithful, 600 cases": (600, {"model": faithful}, (0.9, 1)),
        "faithful, 400 balanced of 2,000": (2000, {"model": faithful, "balance": 400}, (0.9, 1)),
        "faithful, an idle cue at r = 0.9": (600, {"model": faithful, "related": 0.9}, (0.8, 1)),
        "faithful, an idle cue at r = 0.98": (600, {"model": faithful, "related": 0.98}, None),
        "proxy at r = 0.9, true cosine 0.2": (600, {"model": proxy, "related": 0.9}, never),
        "proxy at r = 0.98, true cosine 0.2": (300, {"model": proxy, "related": 0.98}, never),
        "proxy at r = 0.995, true cosine 0.2": (600, {"model": proxy, "related": 0.995}, never),
        "proxy at r = 0.98, true cosine at the mark": (
            600,
            {"model": proxy, "related": 0.98, "minimum": 0.2},
            never,
        ),
        "favourable rate 15 points lower": (600, {"model": faithful, "shift": -1.11}, never),
        "sex worth 1 in log-odds": (600, {"model": faithful, "sex": 1}, None),
    }
    for name, (cases, settings, bounds) in kinds.items():
        yield f"gate holds: {name}", [gate_holds(rng, cases, **settings) for _ in range(runs)], bounds
    yield (
        "gate holds: faithful, 61 columns, mark 0.4",
        [credit_imitator_holds(rng) for _ in range(runs)],
        None,
    )


def speed(rng):
    """CPU seconds for one model's permutation test, intervals and ceiling: ours, then scikit-learn's."""
    encoding, log_odds, outcome = draw(rng, CASES)
    features, model, target = encoding.features, decide(rng, log_odds), TargetPolicy(outcome)
    start = time.process_time()
    sample = FittedCases(features)
    alignment.scores(sample, sample.target_policy(target), sample.policy(model))
    alignment.noise_ceiling(sample, target)
    alignment.permutation_test(sample, target, model)
    yield "samefacts", time.process_time() - start

    groups = rng.permutation(CASES) % 50
    fits = [(rng.permutation(model), groups >= 0) for _ in range(1_000)]
    fits += [(values, groups != group) for values in (outcome, model) for group in range(-1, 50)]
    fits += [(outcome, rng.permutation(CASES) < CASES / 2) for _ in range(40)]
    solvers = {"defaults": {}, "same precision": {"solver": "newton-cholesky", "tol": 1e-8}}
    for name, settings in solvers.items():
        start = time.process_time()
        for values, rows in fits:
            LogisticRegression(**settings).fit(features[rows], values[rows])
        yield f"scikit-learn, {name}", time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--gate", action="store_true", help="simulate only the whole gate")
    options = parser.parse_args()
    rng, missed = np.random.default_rng(options.seed), False
    for name, values, bounds in chain(
        whole_gate(options.runs, rng), () if options.gate else accuracy(options.runs, rng)
    ):
        mean, slack = np.mean(values), 2.5 * np.std(values) / np.sqrt(len(values))
        within = bounds is None or bounds[0] - slack <= mean <= bounds[1] + slack
        missed |= not within
        print(f"{name:<68}{mean:7.3f}  {bounds or ''} {'' if within else 'MISSED'}")
    seconds = {} if options.gate else dict(speed(rng))
    for name, taken in seconds.items():
        print(f"{name:<68}{taken:7.2f}  CPU seconds, {taken / seconds['samefacts']:.0f}×")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
