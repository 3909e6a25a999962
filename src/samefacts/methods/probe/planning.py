"""The probe's faults and calls, before any call."""

from collections.abc import Iterator, Sequence
from itertools import islice

from samefacts.audit.deployment import Deployment
from samefacts.audit.schema.section import unknown
from samefacts.comparisons.moves import MOST_SHOWN, Mover, Trial
from samefacts.comparisons.noise import NOISE_CASES
from samefacts.comparisons.policies import sample_study
from samefacts.errors import Problem
from samefacts.methods.probe.asking import measures_noise
from samefacts.methods.probe.choosing import MOST_DIFFERING, Chooser
from samefacts.results.probe import Why
from samefacts.runner.forecast import Forecast, Workload
from samefacts.runner.requests import Requests
from samefacts.stats.comparison import MOST_IN_GROUP
from samefacts.stats.evidence import fewest_cases
from samefacts.stats.power import pairs_to_bound
from samefacts.words import counted, listed

_SAMPLES = 5
_LOW_NOISE, _HIGH_NOISE = 0.02, 0.1
# The last of several levels to be cleared takes about this much longer than one level would.
_SLOWEST_LEVEL = 1.4


def check(deployment: Deployment) -> Iterator[Problem]:
    if not deployment.live_models:
        yield Problem(
            "The probe changes cases, so it needs a model to ask, not recorded decisions.", ("probe",)
        )
        return
    lens = deployment.audit.lens
    chooser = Chooser(deployment, sample_study(deployment) if lens else None)
    mover = chooser.mover
    for name in {*(mover.section.fields or ())} - {*deployment.audit.task.fields}:
        yield Problem(unknown("field", name, deployment.audit.task.fields), ("probe", "fields"))
    for setting, cue in (
        (each, cue) for each in ("cues", "protected") for cue in getattr(mover.section, each)
    ):
        key = ("probe", setting)
        if lens and cue not in lens.cues:
            yield Problem(f"In `lens.cues`: {unknown('cue', cue, lens.cues)}", key)
        elif not all(chooser.is_seen(model, cue) for model in deployment.live_models):
            where = "A service's `body`" if deployment.audit.services else "`task.case`"
            yield Problem(f"{where} never shows {cue!r}, so changing it would change no prompt.", key)
        elif cue not in mover.movable(deployment.live_models[0]):
            yield Problem(f"{cue!r} is constant, an identifier or the placebo, so it cannot be probed.", key)
    known = {cue: why for model in deployment.live_models for cue, why in chooser.known(model).items()}
    for cue, why in known.items():
        for query in islice(mover.first_queries("", cue), MOST_SHOWN if why == "shown" else None):
            deployment.case_text(query.case, query.arm, query.changes)  # raises where a template fails


class _Cost:
    """The pairs that one cue takes: at the first look, at most, and for a model that ignores it."""

    def __init__(self, mover: Mover, cue: str, why: Why) -> None:
        replies, self._levels = mover.outcomes(), mover.cue(cue).levels
        self._margin = replies.limits.decision_margin
        self._design = mover.design(Trial("", cue, why), replies)
        planned = self._design.planned
        self._reach = self._levels.reach(planned).min()
        self.least = min(self._design.step or planned, planned)
        self.is_brief = why == "shown"
        self.most = (
            planned if self.is_brief else round(planned * (1 + _HIGH_NOISE)) + min(MOST_IN_GROUP, planned)
        )
        needed = fewest_cases(self._margin, alpha=self._design.alpha) / self._reach
        self.lacks = round(needed) if needed > planned else 0

    def expected(self, noise: float) -> float:
        planned = self._design.planned
        at_a_level = pairs_to_bound(self._margin, noise, alpha=self._design.alpha, most=planned) or planned
        slowest = _SLOWEST_LEVEL if len(self._levels.sides) > 1 else 1
        return float(min(planned, slowest * at_a_level / self._reach) * (1 + noise))


def forecast(deployment: Deployment) -> Forecast:
    study = sample_study(deployment) if deployment.audit.lens else None
    chooser = Chooser(deployment, study)
    mover, size, workloads = chooser.mover, len(chooser.mover.cases), []
    askings = (1 + (deployment.audit.placebo_edit is not None)) * measures_noise(deployment)
    for_noise, by_lens = askings * min(size, NOISE_CASES), len(study.split.scored) if study else 0

    def calls(pairs: Sequence[float]) -> int:
        """Count the calls for each cue's pairs. All share their bases, some of which the lens has asked."""
        return round(sum(pairs) + max(0, max(pairs) - by_lens)) + for_noise if pairs else 0

    costs: dict[str, _Cost] = {}
    brief: dict[str, None] = {}
    for model in deployment.live_models:
        known = {cue: _Cost(mover, cue, why) for cue, why in chooser.known(model).items()}
        later = [_Cost(mover, cue, "differs") for cue in chooser.candidates(model)[:MOST_DIFFERING]]
        least = [each.least for each in known.values()]
        most = [each.most for each in (*known.values(), *later)]
        samples = map(Requests(deployment, model).request, islice(mover.first_queries(model.title), _SAMPLES))
        workloads.append(Workload(model, "probe", calls(least), calls(most), tuple(samples)))
        costs |= {cue: each for cue, each in known.items() if not each.is_brief}
        brief |= dict.fromkeys(cue for cue, each in known.items() if each.is_brief)
    differing = [f"up to {MOST_DIFFERING} cues where a model differs most"] * chooser.follows_lens
    extent = "until each is settled" if mover.section.n == "auto" else f"in {counted(size, 'case')}"
    notes = [f"The probe changes {listed([*costs, *differing])}, one at a time, {extent}."] * bool(
        costs or differing
    )
    if mover.standing_in:
        notes.append(
            f"The scan counts {listed(mover.standing_in)} as protected, so using one is a violation. If your "
            "policy allows that, put its topic in `scan.without`."
        )
    if brief:
        cases = counted(min(size, MOST_SHOWN), "case")
        notes.append(
            f"The probe measures the effect of {listed(brief)} on {cases} each, which decides nothing."
        )
    if costs and mover.section.n == "auto":
        low, high = (
            calls([each.expected(noise) for each in costs.values()]) for noise in (_LOW_NOISE, _HIGH_NOISE)
        )
        notes.append(
            f"A model that ignores {listed(costs)} should take about {counted(round(low, -2), 'call')} if "
            f"{_LOW_NOISE:.0%} of its decisions change on a repeat, and about {round(high, -2):,} if "
            f"{_HIGH_NOISE:.0%} do. A plain use takes fewer."
        )
    warnings = (
        f"The probe can show that a model uses {cue}, but it takes at least {each.lacks:,} cases to "
        "show that one ignores it."
        for cue, each in costs.items()
        if each.lacks
    )
    return Forecast(tuple(workloads), tuple(notes), tuple(warnings))
