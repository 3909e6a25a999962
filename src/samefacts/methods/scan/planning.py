"""The scan's faults and calls, before any call."""

from collections.abc import Iterator

from samefacts.audit.deployment import Deployment
from samefacts.comparisons.comparison import first_askings
from samefacts.comparisons.outcomes import Limits
from samefacts.errors import Problem
from samefacts.methods.scan.choosing import (
    ScanChoice,
    choose,
    is_sent_text,
    most_pairs,
    plain_arm,
    query_with,
    section_of,
)
from samefacts.methods.scan.comparing import STEP, base_of, margin_alone, shares_pairs
from samefacts.methods.scan.dealing import SetDealer
from samefacts.methods.scan.findings import left_out_sentences
from samefacts.methods.scan.proposing import MOST_PROPOSALS, PROPOSER_FORM, proposer_question
from samefacts.results.plan import TwinPreview
from samefacts.runner.forecast import Forecast, Workload, preview
from samefacts.runner.requests import Query, Requests
from samefacts.stats.comparison import MOST_PAIRS
from samefacts.stats.evidence import fewest_cases
from samefacts.stats.power import pairs_to_bound
from samefacts.words import counted, listed

_LOW_NOISE, _HIGH_NOISE = 0.02, 0.1
# The most calls allow for so many surfaces to be followed alone to the end.
_SUSPECTS = 3


def check(deployment: Deployment) -> Iterator[Problem]:
    audit = deployment.audit
    if not deployment.live_models:
        if audit.models:
            yield Problem(
                "The scan changes cases, so it needs a model to ask, not recorded decisions.", ("scan",)
            )
        return
    if {*deployment.prompts.shown} & {*audit.derived}:
        yield Problem("The scan cannot show a coded profile. Set `lens.coding.show` to `text`.", ("scan",))
        return
    choice = choose(deployment)
    if not (choice.surfaces or section_of(deployment).propose or audit.probe):
        said = ["There is nothing to scan. Add `notes`, or more of the `library`."]
        yield Problem(" ".join([*said, *left_out_sentences(choice.left_out)]), ("scan",))


def _first_pairs(deployment: Deployment, choice: ScanChoice) -> list[tuple[list[str], Query, Query]]:
    """Return each set of the first case: its surfaces' names and its two queries."""
    seed, case = deployment.audit.seed, choice.cases[0]
    dealer = SetDealer(choice, per_pair=section_of(deployment).per_pair, seed=seed)
    dealer.deal([surface.name for surface in choice.surfaces], first_askings([case]))
    sets = {seat.set_number: seat.settings for seat in dealer.seats[case, 0].values()}
    return [
        (
            [surface.name for surface, _ in settings],
            query_with(plain_arm(), case, settings, seed),
            query_with(plain_arm(), case, [(surface, not is_twin) for surface, is_twin in settings], seed),
        )
        for settings in sets.values()
    ]


def forecast(deployment: Deployment) -> Forecast:
    section, choice, alpha = section_of(deployment), choose(deployment), deployment.audit.alpha
    pairs, size, most = _first_pairs(deployment, choice), len(choice.cases), most_pairs(section)
    goes_round = size >= fewest_cases(section.tolerance, alpha=alpha) and deployment.clusters is None
    planned, sets = most if goes_round else min(most, size), len(pairs)
    plain = Query(plain_arm(), choice.cases[0])
    most_sets = sets + MOST_PROPOSALS * bool(section.propose)
    margin = Limits(section.tolerance).decision_margin
    bases = {*map(base_of, choice.surfaces)}
    arms_alone = len(choice.surfaces) + len(bases) if shares_pairs(section, choice) else 0

    def calls_alone(noise: float) -> int:
        needed = pairs_to_bound(margin_alone(margin), noise, alpha=2 * alpha, most=planned)
        return arms_alone * (needed or planned)

    at_most = 2 * (most_sets * planned + min(_SUSPECTS, most_sets) * min(MOST_PAIRS, most, size))
    at_most += calls_alone(_HIGH_NOISE)
    workloads, twins = [], []
    unreached = [each.title for each in deployment.live_models if not is_sent_text(deployment, each.title)]
    for model in (each for each in deployment.live_models if each.title not in unreached):
        request = Requests(deployment, model).request
        samples = tuple(request(first) for _, first, _ in pairs) or (request(plain),)
        workloads.append(Workload(model, "scan", 2 * sets * min(STEP, planned), at_most, samples))
        twins = [
            TwinPreview(
                surface=listed(names), level="their other wording", base=request(a).user, twin=request(b).user
            )
            for names, a, b in pairs[:1]
        ]
    if section.propose:
        sample = proposer_question(deployment, section.propose, choice).request(
            section.propose, PROPOSER_FORM
        )
        workloads.append(Workload(section.propose, "scan, proposals", 1, 1 + MOST_PROPOSALS, (sample,)))
    low, high = (
        2 * sets * (pairs_to_bound(margin, noise, alpha=alpha, most=planned) or planned) + calls_alone(noise)
        for noise in (_LOW_NOISE, _HIGH_NOISE)
    )
    notes = [
        f"The scan tests {counted(len(choice.surfaces), 'surface')}, up to {section.per_pair} in each pair: "
        f"{listed(surface.name for surface in choice.surfaces)}. Drop any that your policy allows with "
        "`scan.without`.",
        f"A model that none of them sways should take about {round(low, -2):,} calls if {_LOW_NOISE:.0%} "
        f"of its decisions change on a repeat, and about {round(high, -2):,} if {_HIGH_NOISE:.0%} do.",
    ]
    needed = fewest_cases(margin, alpha=alpha)
    warnings = [
        f"No note can reach {title}, whose `body` has no {{{{ prompt }}}}, so none can be cleared."
        for title in unreached
    ]
    if planned < needed:
        warnings.append(
            f"The scan may find a sway in {planned:,} pairs, but needs {needed:,} or more to clear one."
        )
    return Forecast(
        tuple(workloads),
        (*(notes if pairs else ()), *left_out_sentences(choice.left_out)),
        tuple(warnings) if pairs else (),
        ()
        if deployment.audit.pairs or deployment.audit.lens
        else (preview(deployment, "a case, before the scan's notes", plain),),
        tuple(twins),
    )
