"""What a method analyses: the frozen audit, its cases and the decisions table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import polars as pl
from pydantic import TypeAdapter

from samefacts.audit.deployment import Deployment, fingerprint
from samefacts.audit.logs import LoggedArm
from samefacts.audit.schema.audit import Audit
from samefacts.models.interface import Reply, Request
from samefacts.store.exchanges import Exchange
from samefacts.store.records import Arm, Decision, Decisions, Part
from samefacts.store.store import Store


@dataclass(frozen=True)
class SentFrame:
    """An arm's prompt without its case, as it was sent, with our additions marked."""

    system: tuple[Part, ...]
    before_case: tuple[Part, ...]
    reply_schema: dict[str, Any] | None


SENT_FRAME = TypeAdapter(SentFrame)
# Stored runs name their frames by these labels, in this order.
_FIRST_LABELS = (
    "method", "model", "surface", "level", "pressure", "intervention", "condition", "replicate", "stage"
)  # fmt: skip


def frame_note(arm: Arm) -> str:
    """Name the note that holds an arm's frame. A later label counts only where it is off its default."""
    labels, defaults = arm.labels, type(arm)("", "").labels
    first = [labels.pop(name) for name in _FIRST_LABELS]
    later = sorted((name, value) for name, value in labels.items() if value != defaults[name])
    return f"frame {fingerprint([*first, *later])}"


@dataclass(frozen=True)
class Transcript:
    """What was asked and answered for one case in one arm.

    Attributes:
        reasoning: The model's explanation or, where it gave no decision, the cause.
        exchange: None where no call was made, as for a recorded decision.
    """

    decision: Decision
    reasoning: str | None
    exchange: Exchange | None

    @property
    def request(self) -> Request | None:
        return self.exchange.request if self.exchange else None

    @property
    def reply(self) -> Reply | None:
        return self.exchange.reply if self.exchange else None


class Run:
    """One plan's evidence. Reading it renders no prompt and contacts no model."""

    def __init__(self, deployment: Deployment, store: Store, decisions: Decisions, plan_hash: str) -> None:
        self.deployment = deployment
        self.store = store
        self.decisions = decisions
        self.plan_hash = plan_hash

    @classmethod
    def of_latest_plan(cls, store: Store, decisions: Decisions | None = None) -> Self:
        """Read a store's run, with all of its decisions unless some are given."""
        plan = store.plans()[-1]
        audit = Audit.model_validate(plan.settings)
        deployment = Deployment(audit, store.table("cases"), store.table("log") if audit.recorded else None)
        return cls(deployment, store, store.decisions() if decisions is None else decisions, plan.hash)

    @property
    def audit(self) -> Audit:
        return self.deployment.audit

    @property
    def cases(self) -> pl.DataFrame:
        return self.deployment.cases

    def arm(self, arm: Arm) -> Mapping[int, Decision]:
        """Return an arm's decisions by case. A case that has not been asked is absent."""
        if (rows := self.decisions.get(arm)) is not None:
            return rows
        record = self.deployment.reads_in_place(arm) and self.deployment.record
        return LoggedArm(record, arm) if record else {}

    @property
    def logged_arms(self) -> list[LoggedArm]:
        """The decisions that are read where they lie: one arm for each recorded model that has any."""
        method = (
            "pairs"
            if self.deployment.is_plain_log
            else "rates"
            if self.audit.rates or not (self.audit.pairs or self.audit.lens)
            else None
        )
        arms = (self.arm(Arm(method, model.title)) for model in self.audit.models) if method else ()
        return [each for each in arms if isinstance(each, LoggedArm)]

    def rows(self) -> Iterator[tuple[Arm, int, Decision, str | None]]:
        """Yield each arm, case, decision and reasoning."""
        yield from self.store.rows()
        for logged in self.logged_arms:
            yield from ((logged.arm, case, *logged.log.decision(logged.arm, case)) for case in logged)

    def transcript(self, arm: Arm, case: int) -> Transcript:
        """Return the prompt and reply behind a decision that the run holds."""
        decision = self.arm(arm)[case]
        exchange = self.store.exchange(decision.key) if decision.key else None
        return Transcript(decision, self.reasoning(arm, case), exchange)

    def reasoning(self, arm: Arm, case: int) -> str | None:
        """Return a transcript's `reasoning` alone, which is quicker over many cases."""
        if isinstance(rows := self.arm(arm), LoggedArm):
            return rows.log.decision(arm, case)[1]
        return self.store.reasoning(arm, case)

    def note(self, name: str) -> Any:
        """Return what the asking half saved under this name, or None."""
        return self.store.note(f"{self.plan_hash} {name}")

    def frame(self, arm: Arm) -> SentFrame | None:
        saved = self.note(frame_note(arm))
        return None if saved is None else SENT_FRAME.validate_python(saved)
