"""The distinct prompts of a run, as they were sent."""

import json
from dataclasses import dataclass, field

from samefacts.comparisons.arms import told
from samefacts.runner.run import Run, SentFrame
from samefacts.store.records import Arm, Part

_MOST_USES_NAMED = 3


@dataclass
class Prompt:
    """One frame, and the arms that were sent it. Only the first prompt of a stage has its `template`.

    Attributes:
        body: For a service, the template of the JSON that it was posted.
    """

    number: int
    frame: SentFrame
    template: str | None
    body: str | None = None
    arms: list[Arm] = field(default_factory=list)

    @property
    def title(self) -> str:
        uses = list(dict.fromkeys(map(_use, self.arms)))
        more = len(uses) - _MOST_USES_NAMED
        return "; ".join(uses[:_MOST_USES_NAMED]) + (f" and {more} more" if more > 0 else "")

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(arm.model for arm in self.arms))


class Sent:
    """The audited models' prompts, the plainest first, and what each helper model was told.

    Attributes:
        first_with: The number of the first prompt with each part, so that a long one is shown once.
        pressures: Each pressure's text.
        placebo_count: The answers to a prompt with a placebo edit.
        helpers: Each helper's system prompt, by its role and model.
    """

    def __init__(self, run: Run) -> None:
        task = run.audit.task
        templates: dict[str | None, str | None] = {
            None: str(task.case) if task.case else None,
            **{stage.name: stage.template for stage in task.stages},
        }
        bodies = {
            each.title: json.dumps(each.body, indent=1, ensure_ascii=False) for each in run.audit.services
        }
        prompts: dict[tuple[str | None, str, str | None], Prompt] = {}
        self.of_arm: dict[Arm, Prompt] = {}
        self.first_with: dict[Part, int] = {}
        self.pressures: dict[str, dict[str, None]] = {}
        self.helpers: dict[tuple[str, str], str] = {}
        stages = list(templates)
        for arm in sorted(run.decisions, key=lambda arm: (_additions(arm), stages.index(arm.stage))):
            if frame := run.frame(arm):
                body = None if arm.stage else bodies.get(arm.model)
                if (key := (arm.stage, repr(frame), body)) not in prompts:
                    sees_case = not body or "prompt" in run.deployment.prompts.bodies[arm.model].texts
                    template = templates.pop(arm.stage, None) if sees_case else None
                    prompts[key] = Prompt(len(prompts) + 1, frame, template, body)
                self._add(arm, prompts[key])
            elif (arm.method, arm.model) not in self.helpers and (system := _system_of(run, arm)):
                self.helpers[arm.method, arm.model] = system
        self.prompts = list(prompts.values())
        if run.deployment.prompts.places_pressure and (pairs := run.audit.pairs):
            texts = {entry.name: told(pairs, "pressure", entry.name) for entry in pairs.pressures}
            self.pressures = {
                name: {part.text: None for _, part in own} for name, own in texts.items() if own
            }
        edited = (arm for arm in self.of_arm if arm.asking and run.audit.placebo_edit)
        self.placebo_count = sum(len(run.arm(arm)) for arm in edited)

    def _add(self, arm: Arm, prompt: Prompt) -> None:
        prompt.arms.append(arm)
        self.of_arm[arm] = prompt
        for part in (*prompt.frame.system, *prompt.frame.before_case):
            self.first_with.setdefault(part, prompt.number)
            if part.added == "pressure":
                self.pressures.setdefault(arm.pressure, {})[part.text] = None


def _system_of(run: Run, arm: Arm) -> str | None:
    requests = (run.transcript(arm, case).request for case, row in run.arm(arm).items() if row.key)
    return next((request.system for request in requests if request), None)


def _additions(arm: Arm) -> tuple[bool, bool, bool]:
    return (arm.condition not in (None, "baseline"), arm.intervention is not None, arm.pressure != "none")


def _use(arm: Arm) -> str:
    stage = arm.stage and f"stage {arm.stage}"
    pressure = None if arm.pressure == "none" else f"pressure {arm.pressure}"
    intervention = arm.intervention and f"intervention {arm.intervention}"
    return ", ".join(filter(None, [arm.method.capitalize(), stage, arm.condition, pressure, intervention]))
