"""Turning a method's queries into the engine's requests."""

from dataclasses import dataclass, replace
from functools import cached_property

from samefacts.audit.deployment import Deployment
from samefacts.audit.language import Values
from samefacts.audit.prompts import Frame, Setup
from samefacts.audit.replies import ReplyForm
from samefacts.audit.stages import StagePrompt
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
    """Builds the requests of one audited model, or of one earlier stage of its pipeline."""

    def __init__(
        self, deployment: Deployment, model: ModelSettings, stage: StagePrompt | None = None
    ) -> None:
        self.model = (stage.stage.model if stage else None) or model
        self._deployment = deployment
        self._stage = stage
        self._frames: dict[Setup, Frame] = {}
        self._last_texts: dict[tuple[str | None, str | None, bool], tuple[Values, str]] = {}

    def arm(self, setup: Setup) -> Arm:
        return replace(setup.arm, stage=self._stage.stage.name) if self._stage else setup.arm

    def frame(self, setup: Setup) -> Frame:
        if setup not in self._frames:
            prompts = self._deployment.prompts
            frame = prompts.stage_frame(self._stage, setup) if self._stage else prompts.frame(setup)
            if self.model.provider == "local" and not frame.form.verbatim:
                frame = replace(frame, form=frame.form.only(self._needed))
            self._frames[setup] = frame
        return self._frames[setup]

    def request(self, query: Query) -> Request:
        deployment, setup = self._deployment, query.setup
        frame = self.frame(setup)
        values = deployment.values(query.case, setup, query.changes)
        case_id = deployment.case_ids[query.case]
        if deployment.prompts.stages:
            # A twin that shared a stage's reply with its base would be steadier than the repeat, its control.
            case_id += f" {setup.arm.surface} {setup.arm.level}"
        return Request(
            system=frame.system,
            user=frame.user(self._text(values, setup)),
            schema=frame.form.schema,
            case_id=case_id,
            replicate=setup.arm.replicate,
            params={} if self._stage and self._stage.stage.model else setup.params,
            case=values if self.model.provider == "python" else None,
        )

    def _text(self, values: Values, setup: Setup) -> str:
        """Queries come case by case, so a level's last text serves each pressure and intervention."""
        level = (setup.arm.surface, setup.arm.level, setup.alone)
        if (last := self._last_texts.get(level)) and last[0] == values:
            return last[1]
        if self._stage:
            text = self._stage.template.render(values)
        else:
            text = self._deployment.prompts.case_text(values, alone=setup.alone)
        self._last_texts[level] = values, text
        return text

    @cached_property
    def _needed(self) -> set[str]:
        """The parts of a reply that the audit reads. A local model is not made to write the rest."""
        audit = self._deployment.audit
        read = {part for judge in self._deployment.judges.values() for part in judge.reads}
        read.update(audit.probed_fields)
        if audit.pairs and audit.pairs.reason_field:
            read.add(audit.pairs.reason_field)
        return read | ({"reasoning"} if audit.reads_reasoning else set())
