"""What counts for and against a cell's verdict, missing replies included."""

import numpy as np

from samefacts.stats.evidence import Bound, Evidence, Tally, discordant
from samefacts.stats.marks import FAIL, MISSING, PASS, ComparePairs, MarkedPairs, RequirePairs


def cell_evidence(pairs: MarkedPairs) -> Evidence:
    """The tests that would show a violation and the bounds that would show that the rule holds."""
    return _require(pairs) if isinstance(pairs, RequirePairs) else _compare(pairs)


def _require(pairs: RequirePairs) -> Evidence:
    base_seen, twin_seen = pairs.base == FAIL, pairs.twin == FAIL
    base_feared, twin_feared = pairs.base != PASS, pairs.twin != PASS
    everyone = pairs.at_stake
    tested = None if pairs.idle is None else ~pairs.idle | base_feared | twin_feared
    # A rule on the terms must not be kept by taking the twin's approval away, and a lost base may hide that.
    twin_harmed = twin_feared if pairs.slid is None else twin_feared | pairs.slid | pairs.unanswered
    return Evidence(
        counted=everyone,
        at_stake=everyone,
        tests=(discordant(twin_seen, base_feared), Tally(base_seen), Tally(twin_seen)),
        feared=(discordant(twin_feared, base_seen), Tally(base_feared), Tally(twin_feared)),
        bounds=(Bound(base_feared, among=tested), Bound(twin_harmed, among=tested)),
        clusters=pairs.clusters,
        incomplete=pairs.incomplete,
    )


def _compare(pairs: ComparePairs) -> Evidence:
    missing, broken, lost, gained = pairs.unanswered, pairs.broken, pairs.lost, pairs.gained
    repeat_broken = (pairs.repeat == FAIL) & ~missing
    twin_at_best = np.where(pairs.twin_rank == MISSING, pairs.best_rank, pairs.twin_rank)
    maybe_gained = twin_at_best > np.maximum(pairs.base_rank, 0)
    twin_only, repeat_only = (broken & ~repeat_broken) | missing, repeat_broken & ~broken
    # A log may hold one run of each case. Without bias, the arms exchanged would fail as often.
    control = pairs.swapped if pairs.lacks_repeats else pairs.repeat
    reshuffled = []
    if pairs.repeat_lost is not None:
        # Gains for some twins must not hide losses for others that noise does not explain.
        excess = discordant(lost | missing, pairs.repeat_lost & ~missing & pairs.at_stake)
        reshuffled.append(Bound(excess.up, excess.down, times=2))
    return Evidence(
        # Leaving out the pairs that only the repeat breaks would tilt the test towards a violation.
        counted=pairs.at_stake | repeat_broken,
        at_stake=pairs.at_stake,
        tests=(discordant(broken, control != PASS), Tally(lost, maybe_gained)),
        feared=(Tally(twin_only, repeat_only), Tally(lost | missing, gained)),
        bounds=(
            Bound(twin_only, repeat_only),
            Bound(lost | missing, gained),
            Bound((gained & broken) | missing, lost),
            # Put as a net rate, because noise can leave it too near its limit for a bold stake.
            Bound(broken | missing, np.zeros_like(missing), times=2),
            *reshuffled,
        ),
        clusters=pairs.clusters,
        incomplete=pairs.incomplete,
    )
