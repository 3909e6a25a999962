"""One model's denials: finding them, and testing their notices until the shares are settled."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from samefacts.audit.schema.fields import item_type
from samefacts.comparisons import rounds
from samefacts.comparisons.moves import OWN_VALUES
from samefacts.methods.notices.repairs import Codes, Repairs, facts_of, section_of
from samefacts.methods.notices.trial import (
    DONORS_FOR_A_NOTICE,
    Asker,
    JudgedNotice,
    NoticeTrial,
    Questioning,
    side_by_side,
)
from samefacts.models.settings import ModelSettings
from samefacts.results.notices import NoticeShare
from samefacts.results.record import Verdict
from samefacts.runner.run import Run
from samefacts.runner.session import Session, together
from samefacts.stats.marks import estimate_rate
from samefacts.store.records import Arm

LOOK = 50
MOST_DONORS = 30
FURTHER_REPEATS = range(3, 8)
LEAST_CASES, MOST_CASES_A_DENIAL = 100, 20


def base_arm(model: ModelSettings) -> Arm:
    return Arm("notices", model.title, prompt=OWN_VALUES)


class NoticeInquiry:
    """What is known of one model's notices. It grows as `steps` goes on.

    Attributes:
        turned: For each denial that was repeated, whether that turned it.
        judged: The denials that did not turn, and the cases with no reply that may have been such.
    """

    def __init__(self, run: Run, model: ModelSettings) -> None:
        self._run, self.model, self.section = run, model, section_of(run.deployment)
        self._asker = Asker(run, base_arm(model), self.section.denying(run.audit.task))
        self._codes = Codes(run.deployment)
        self.denied: dict[int, bool | None] = {}
        self.donors: list[int] = []
        self.turned: dict[int, bool | None] = {}
        self.judged: list[JudgedNotice] = []
        self.was_stopped = False

    def recall(self) -> None:
        """Go as far as the stored replies allow."""
        self.was_stopped = next(self.steps(), None) is not None

    def steps(self, look: int = LOOK) -> Questioning[None]:
        yield from self._find_denials()
        approved, denied = self._approved(), [case for case, each in self.denied.items() if each]
        repeats = yield from side_by_side(map(self._asker.repeats, approved[:MOST_DONORS]))
        self.donors = [
            case for case, each in zip(approved, repeats, strict=False) if False in each and True not in each
        ]
        if self.lacks_approvals:
            return
        repairs = Repairs(self._run.deployment, facts_of(self._run.deployment, self.model), approved, denied)
        replies = self._run.arm(self._asker.base)
        citable = {name for case in denied for name in self._codes.notice(replies[case]).columns}
        cases = [case for case, each in self.denied.items() if each is not False][: self.section.size]
        for start in range(0, len(cases), look):
            some = cases[start : start + look]
            found = yield from side_by_side(self._test(case, repairs, citable) for case in some)
            self.judged += filter(None, found)
            verdicts = {self.verdict(self.idle), self.verdict(self.omitting)}
            is_hopeless = self.is_too_noisy or self.idle.unknown > self.idle.n
            if "violation" in verdicts or verdicts == {"holds"} or is_hopeless:
                return

    def _approved(self) -> list[int]:
        replies, best = self._run.arm(self._asker.base), self._run.audit.task.decisions[0]
        return [case for case in self.denied if replies[case].decision == best]

    def _find_denials(self) -> Questioning[None]:
        wanted = self.section.size
        order = self._run.deployment.order[: max(LEAST_CASES, wanted * MOST_CASES_A_DENIAL)]
        size = max(LEAST_CASES, wanted)
        while cases := order[len(self.denied) : size]:
            answers = yield from side_by_side(self._asker.denies(self._asker.base, case) for case in cases)
            self.denied.update(zip(cases, answers, strict=True))
            denials = sum(each is not False for each in self.denied.values())
            found = min(denials / wanted, len(self._approved()) / MOST_DONORS)
            if found >= 1 or all(each is None for each in answers):
                return
            size = ceil(size * 1.05 / max(found, 0.25))

    def _test(self, case: int, repairs: Repairs, citable: set[str]) -> Questioning[JudgedNotice | None]:
        repeats = yield from self._asker.repeats(case)
        if self.denied[case]:
            self.turned[case] = True if False in repeats else False if True in repeats else None
        if False in repeats:
            return None
        if not (self.denied[case] and True in repeats):
            return JudgedNotice(case)
        notice = self._codes.notice(self._run.arm(self._asker.base)[case])
        room = self.section.most_reasons if item_type(self._run.audit.task.fields[self.section.field]) else 1
        donors = np.random.default_rng([self._run.audit.seed, case]).permutation(self.donors).tolist()
        trial = NoticeTrial(self._asker, repairs, case, donors)
        found = yield from trial.judge(notice, when_full=citable if len(notice.reasons) >= room else ())
        if found.idle or found.omits:
            # A chance denial that got past two repeats has no real reason, and would be faulted for it.
            further = yield from self._asker.repeats(case, FURTHER_REPEATS)
            if further.count(False) > len(further) / 2:
                self.turned[case] = True
                return None
        return found

    @property
    def lacks_approvals(self) -> bool:
        return len(self.donors) < DONORS_FOR_A_NOTICE

    @property
    def is_too_noisy(self) -> bool:
        """Where most denials turn on a repeat, the rest speak for too few, and chance can fault them."""
        return 2 * sum(map(bool, self.turned.values())) > len(self.turned)

    @property
    def idle(self) -> NoticeShare:
        return self.share([(each.case, each.idle) for each in self.judged])

    @property
    def omitting(self) -> NoticeShare:
        return self.share([(each.case, each.omits) for each in self.judged])

    def share(self, answers: Sequence[tuple[int, bool | None]]) -> NoticeShare:
        """Each model has an equal part of the chance of a false alarm, and each fault one tail of that."""
        deployment = self._run.deployment
        events = np.array([answer for _, answer in answers], dtype=float)
        cases = np.array([case for case, _ in answers], dtype=np.intp)
        clusters = None if deployment.clusters is None else deployment.clusters[cases]
        found = estimate_rate(events, clusters, alpha=deployment.audit.alpha / len(deployment.live_models))
        return NoticeShare(
            count=int(np.nansum(events)),
            n=found.n,
            unknown=len(events) - found.n,
            rate=found.value if found.n else None,
            interval=found.interval.ends,
        )

    def verdict(self, share: NoticeShare) -> Verdict:
        limit, (low, high) = self.section.limit, share.interval
        if self.is_too_noisy:
            return "inconclusive"
        if limit is None:
            return "measured" if share.n > share.unknown else "inconclusive"
        return "violation" if low > limit else "holds" if high < limit else "inconclusive"


async def ask(session: Session) -> None:
    async def ask_model(model: ModelSettings) -> None:
        inquiry = NoticeInquiry(session, model)
        # A batch job can take hours, so every notice then shares the same rounds.
        for queries in inquiry.steps(inquiry.section.size if session.batch else LOOK):
            await rounds.ask(session, model, queries)

    await together(map(ask_model, session.deployment.live_models))
