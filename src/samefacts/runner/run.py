"""What a method analyses: the frozen audit, its cases and the decisions table."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl
from pydantic import TypeAdapter

from samefacts.audit.deployment import Deployment, fingerprint
from samefacts.audit.schema.audit import Audit
from samefacts.store.records import ARM_LABELS, Arm, Decision, Decisions, Part
from samefacts.store.store import Store


@dataclass(frozen=True)
class SentFrame:
    """An arm's prompt without its case, as it was sent, with our additions marked."""

    system: tuple[Part, ...]
    before_case: tuple[Part, ...]
    reply_schema: dict[str, Any] | None


SENT_FRAME = TypeAdapter(SentFrame)


def frame_note(arm: Arm) -> str:
    return f"frame {fingerprint([getattr(arm, name) for name in ARM_LABELS])}"


class Run:
    """One plan's evidence. Reading it renders no prompt and contacts no model."""

    def __init__(self, deployment: Deployment, store: Store, decisions: Decisions, plan_hash: str) -> None:
        self.deployment = deployment
        self.store = store
        self.decisions = decisions
        self.plan_hash = plan_hash

    @classmethod
    def of_latest_plan(cls, store: Store) -> Self:
        plan = store.plans()[-1]
        audit = Audit.model_validate(plan.audit)
        deployment = Deployment(audit, store.table("cases"), store.table("log") if audit.recorded else None)
        return cls(deployment, store, store.decisions(), plan.hash)

    @property
    def audit(self) -> Audit:
        return self.deployment.audit

    @property
    def cases(self) -> pl.DataFrame:
        return self.deployment.cases

    def arm(self, arm: Arm) -> dict[int, Decision]:
        """Return an arm's decisions by case. A case that has not been asked is absent."""
        return self.decisions.get(arm, {})

    def reasoning(self, arm: Arm, case: int) -> str | None:
        """Return the model's explanation or, where it gave no decision, the cause."""
        return self.store.reasoning(arm, case)

    def note(self, name: str) -> Any:
        """Return what the asking half saved under this name, or None."""
        return self.store.note(f"{self.plan_hash} {name}")

    def frame(self, arm: Arm) -> SentFrame | None:
        saved = self.note(frame_note(arm))
        return None if saved is None else SENT_FRAME.validate_python(saved)
