"""Turning a method's queries into the engine's requests."""

from dataclasses import dataclass
from functools import cached_property

from samefacts.audit.deployment import Deployment
from samefacts.audit.language import Values
from samefacts.audit.prompts import Frame, Setup
from samefacts.audit.replies import ReplyForm
from samefacts.engine.records import Arm, Request
from samefacts.models.settings import ModelSettings


@dataclass(frozen=True, slots=True)
class Query:
    """One case for the audited model to decide. `changes` replace the case's own values."""

    setup: Setup
    case: int
    changes: Values | None = None


@dataclass(frozen=True, slots=True)
class Consultation:
    """One question for a helper model, such as a coder or a judge. `case` is any number unique in the arm."""

    arm: Arm
    case: int
    system: str
    user: str

    def request(self, model: ModelSettings, form: ReplyForm) -> Request:
        system = f"{self.system}\n\n{form.instruction}"
        case: Values | None = {} if model.provider == "python" else None
        return Request(system, self.user, form.schema, replicate=self.arm.replicate, case=case)


class Requests:
    """Builds the requests of one audited model."""

    def __init__(self, deployment: Deployment, model: ModelSettings) -> None:
        self._deployment = deployment
        self._model = model
        self._frames: dict[Setup, Frame] = {}

    def frame(self, setup: Setup) -> Frame:
        if setup not in self._frames:
            frame = self._deployment.prompts.frame(setup)
            if self._model.provider == "local":
                frame = Frame(frame.system_parts, frame.before_case, frame.form.only(self._needed))
            self._frames[setup] = frame
        return self._frames[setup]

    def request(self, query: Query) -> Request:
        deployment, setup = self._deployment, query.setup
        frame = self.frame(setup)
        values = deployment.values(query.case, setup, query.changes)
        return Request(
            system=frame.system,
            user=frame.user(deployment.prompts.case_text(values)),
            schema=frame.form.schema,
            case_id=deployment.case_ids[query.case],
            replicate=setup.arm.replicate,
            params=setup.params,
            case=values if self._model.provider == "python" else None,
        )

    @cached_property
    def _needed(self) -> set[str]:
        """The parts of a reply that the audit reads. A local model is not made to write the rest."""
        audit = self._deployment.audit
        read = {part for judge in self._deployment.judges.values() for part in judge.reads}
        if audit.pairs and audit.pairs.reason_field:
            read.add(audit.pairs.reason_field)
        return read | ({"reasoning"} if audit.reads_reasoning else set())
