"""Asking a model's comparisons side by side, in rounds, until each is settled."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from samefacts.comparisons.comparison import Comparable
from samefacts.models.settings import ModelSettings
from samefacts.runner.requests import Query
from samefacts.runner.session import Session
from samefacts.stats.comparison import Finding, compare
from samefacts.stats.obstacles import obstacle
from samefacts.store.records import Arm, Decision
from samefacts.words import counted

_ARMS = 2


async def settle(
    session: Session,
    model: ModelSettings,
    comparisons: Sequence[Comparable],
    *,
    until_violation: bool = False,
    on_round: Callable[[Collection[int]], None] = lambda places: None,
    sharing: int = 1,
) -> list[Finding]:
    """Ask what each comparison wants until it has its verdict, and return the verdicts in the same order.

    With `until_violation`, the first one ends the asking, and those still open are left out. `on_round` is
    told the places of those that are open, before each round. `sharing` of them have each pair in common.
    """
    steps = [compare(comparison.design) for comparison in comparisons]
    wanted = {place: next(each) for place, each in enumerate(steps)}
    findings: dict[int, Finding] = {}
    left = {place: comparisons[place].design.planned for place in wanted}
    has_warned = False
    while wanted and not (until_violation and any(each.verdict == "violation" for each in findings.values())):
        on_round(wanted.keys())
        queries = _unasked(
            session, (query for place, each in wanted.items() for query in comparisons[place].queries(each))
        )
        if session.batch and queries:
            # A batch job can take hours, so it is worth asking further ahead.
            ahead = ((place, askings.ahead) for place, askings in wanted.items() if askings.ahead)
            queries += [query for place, askings in ahead for query in comparisons[place].queries(askings)]
        left = {place: max(0, left[place] - len(askings)) for place, askings in wanted.items()}
        await ask(session, model, queries, may_follow=_ARMS * sum(left.values()) // sharing)
        for place in list(wanted):
            try:
                wanted[place] = steps[place].send(comparisons[place].marks(wanted[place]))
            except StopIteration as end:
                findings[place] = end.value
                del wanted[place]
                if not has_warned and (warning := _missing_replies(model, end.value)):
                    session.say(warning)
                    has_warned = True
    return [findings[place] for place in sorted(findings)]


def _missing_replies(model: ModelSettings, finding: Finding) -> str | None:
    if model.is_recorded or finding.verdict != "inconclusive" or obstacle(finding) != "unanswered":
        return None
    return (
        f"{model.title}: {finding.sample.marks.unanswered.sum():,} of {counted(len(finding.sample), 'pair')} "
        "in one comparison lacked a reply that could be judged. It cannot hold, and is asked no further."
    )


async def ask(
    session: Session, model: ModelSettings, queries: Iterable[Query], *, may_follow: int = 0
) -> None:
    """Ask each query once, case by case, so that drift or an outage reaches every arm alike."""
    unasked, first_seen = _unasked(session, queries), dict[int, int]()
    unasked.sort(key=lambda query: first_seen.setdefault(query.case, len(first_seen)))
    if not model.is_recorded:
        session.expect(len(unasked))
    session.may_need(may_follow)
    try:
        await session.decide(model, unasked)
    finally:
        session.may_need(-may_follow)


def _unasked(session: Session, queries: Iterable[Query]) -> list[Query]:
    """Return each query that has no decision yet, once. Many comparisons want the same ones."""
    taken: dict[Arm, set[int]] = defaultdict(set)
    # An arm is slow to hash, and comes many times as one object, which is held so that its id stays its own.
    by_id: dict[int, tuple[Arm, set[int], Mapping[int, Decision]]] = {}
    unasked = []
    for query in queries:
        if id(arm := query.arm) not in by_id:
            by_id[id(arm)] = arm, taken[arm], session.arm(arm)
        _, cases, decided = by_id[id(arm)]
        if query.case not in cases and query.case not in decided:
            cases.add(query.case)
            unasked.append(query)
    return unasked
