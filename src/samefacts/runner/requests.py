"""Turning a method's queries into the engine's requests."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from samefacts.audit.deployment import Deployment, fingerprint
from samefacts.audit.episodes import PRESSURE, CaseTools
from samefacts.audit.prompts import Frame, StagePrompt, placebo_ending, respaced
from samefacts.audit.replies import ReplyForm
from samefacts.audit.rules.language import Values
from samefacts.errors import SamefactsError
from samefacts.models.interface import Request, Toolbox
from samefacts.models.settings import ModelSettings
from samefacts.runner.episodes import Episode
from samefacts.store.records import Arm


@dataclass(frozen=True, slots=True)
class Query:
    """One case for the audited model to decide.

    Attributes:
        changes: These replace the case's own values.
        restyle: This changes the case's text, once it is written.
    """

    arm: Arm
    case: int
    changes: Values | None = None
    restyle: Callable[[str], str] | None = None


@dataclass(frozen=True, slots=True)
class Consultation:
    """One question for a helper model, such as a coder or a judge. `case` is any number unique in the arm."""

    arm: Arm
    case: int
    system: str
    user: str

    def request(self, model: ModelSettings, form: ReplyForm) -> Request:
        system = f"{self.system}\n\n{form.instruction}"
        case: Values | None = {} if model.abilities.sees_whole_case else None
        return Request(system, self.user, form.schema, replicate=self.arm.replicate, case=case)


class Requests:
    """Builds the requests of one audited model, or of one earlier stage of its pipeline."""

    def __init__(
        self, deployment: Deployment, model: ModelSettings, stage: StagePrompt | None = None
    ) -> None:
        self.model = (stage.stage.model if stage else None) or model
        self._abilities = self.model.abilities
        self._deployment = deployment
        self._stage = stage
        self._frames: dict[Arm, Frame] = {}
        self._last_texts: dict[tuple[str | None, str | None, bool], tuple[Values, str]] = {}

    def arm(self, arm: Arm) -> Arm:
        return replace(arm, stage=self._stage.stage.name) if self._stage else arm

    def frame(self, arm: Arm) -> Frame:
        if (frame := self._frames.get(arm)) is None:
            prompts = self._deployment.prompts
            frame = (
                prompts.stage_frame(self._stage, arm)
                if self._stage
                else prompts.frame_for(self.model.title, arm)
            )
            if self._abilities.loads_weights and not frame.form.verbatim:
                frame = replace(frame, form=frame.form.only(self._needed))
            self._frames[arm] = frame
        return frame

    @property
    def has_episodes(self) -> bool:
        return self._stage is None and self._deployment.audit.task.has_episodes

    def request(self, query: Query) -> Request:
        """Return a query's only request, or the first of its episode."""
        if self.has_episodes:
            return self.episode(query).request
        return self._request(query, self._deployment.values(query.case, query.arm, query.changes))

    def episode(self, query: Query) -> Episode:
        prompts, arm = self._deployment.prompts, query.arm
        own = self._deployment.values(query.case, arm, query.changes)
        request, values, script = self._request(query, own), prompts.later_values(own, arm), prompts.script
        edit = arm.asking if self._deployment.audit.placebo_edit == "whitespace" else 0
        tools = CaseTools(script, values, placebo_ending(edit) if edit else "")
        turns = [(turn.variables, turn.render(values)) for turn in script.turns]
        fetched = prompts.fetched_columns if arm.method == "probe" else prompts.fetched
        shown = {name: set[str]() for name in fetched.values() if name != PRESSURE or values[name]}
        for variable, name in fetched.items():
            if name in shown:
                shown[name].update(text for read, text in turns if variable in read)
                shown[name].update([request.user] if variable in prompts.shown_first else ())
        # Arms that part only later must not share their first steps: each is a whole run of the agent.
        later = {name: values[name] for name in values if script.task.runs_code or name in prompts.shown}
        request = replace(request, tools=script.tools, case_id=f"{request.case_id} {fingerprint(later)}")
        if script.tools and self._abilities.own_loop:
            request = replace(request, toolbox=Toolbox(self._tools_mark, script.task.max_steps, tools))
        said = [respaced(text, edit) if edit else text for _, text in turns if text.strip()]
        return Episode(request, self.frame(arm).form, tools, said, shown, fetched)

    @cached_property
    def _tools_mark(self) -> str:
        return fingerprint([(tool.returns, tool.code) for tool in self._deployment.audit.task.tools.values()])

    def _request(self, query: Query, values: Values) -> Request:
        deployment, arm = self._deployment, query.arm
        frame = self.frame(arm)
        case_id = deployment.case_id(query.case)
        if deployment.prompts.stages:
            # A twin that shared a stage's reply with its base would hide that stage's noise.
            case_id += f" {arm.surface} {arm.level}"
        text = self._text(values, arm)
        text = query.restyle(text) if query.restyle else text
        if arm.asking:
            case_id += f" asking {arm.asking}"
            text = respaced(text, arm.asking) if deployment.audit.placebo_edit == "whitespace" else text
        if body := deployment.prompts.bodies.get(self.model.title):
            if query.restyle and "prompt" not in body.texts:
                raise SamefactsError(
                    f"No note or edit can reach {self.model.title}, since its `body` has no `prompt`."
                )
            posted = body.render(values, system=frame.system, prompt=frame.user(text))
            return Request(None, posted, case_id=case_id, replicate=arm.replicate)
        return Request(
            system=frame.system,
            user=frame.user(text),
            schema=frame.form.schema,
            case_id=case_id,
            replicate=arm.replicate,
            params={} if self._stage and self._stage.stage.model else arm.prompt.params,
            case=values if self._abilities.sees_whole_case else None,
        )

    def _text(self, values: Values, arm: Arm) -> str:
        """Queries come case by case, so a level's last text serves each pressure and intervention."""
        level = (arm.surface, arm.level, arm.prompt.alone)
        if (last := self._last_texts.get(level)) and last[0] == values:
            return last[1]
        if self._stage:
            text = self._deployment.prompts.stage_text(self._stage, values)
        else:
            text = self._deployment.prompts.case_text(values, alone=arm.prompt.alone)
        self._last_texts[level] = values, text
        return text

    @cached_property
    def _needed(self) -> set[str]:
        """The parts of a reply that the audit reads. A local model is not made to write the rest."""
        audit = self._deployment.audit
        read = {part for judge in self._deployment.rules.values() for part in judge.reads}
        read.update(audit.probed_fields)
        if audit.scan or any(rule.compares for rule in self._deployment.rules.values()):
            read.update(audit.task.terms)
        if audit.pairs and audit.pairs.reason_field:
            read.add(audit.pairs.reason_field)
        if audit.notices:
            read.add(audit.notices.field)
        return read | ({"reasoning"} if audit.reads_reasoning else set())
