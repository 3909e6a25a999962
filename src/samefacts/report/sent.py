"""The distinct prompts of a run, as they were sent."""

from dataclasses import dataclass, field

from samefacts.asking.evidence import Evidence, SentFrame
from samefacts.engine.records import Arm


@dataclass
class Prompt:
    """One frame, and the arms that were sent it."""

    number: int
    frame: SentFrame
    arms: list[Arm] = field(default_factory=list)

    @property
    def title(self) -> str:
        uses = list(dict.fromkeys(map(_use, self.arms)))
        return "; ".join(uses[:3]) + (f" and {len(uses) - 3} more" if len(uses) > 3 else "")

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(arm.model for arm in self.arms))


class Sent:
    """The audited models' prompts, the plainest first, and what each helper model was told."""

    def __init__(self, evidence: Evidence) -> None:
        prompts: dict[str, Prompt] = {}
        self.of_arm: dict[Arm, Prompt] = {}
        self.helpers: dict[tuple[str, str], str] = {}
        for arm in sorted(evidence.decisions, key=_additions):
            if frame := evidence.frame(arm):
                prompt = prompts.setdefault(repr(frame), Prompt(len(prompts) + 1, frame))
                prompt.arms.append(arm)
                self.of_arm[arm] = prompt
            elif (arm.method, arm.model) not in self.helpers:
                key = next((row.key for row in evidence.arm(arm).values() if row.key), None)
                if system := key and evidence.store.exchange(key).request.system:
                    self.helpers[arm.method, arm.model] = system
        self.prompts = list(prompts.values())


def _additions(arm: Arm) -> tuple[bool, bool, bool]:
    return (arm.condition not in (None, "baseline"), arm.intervention is not None, arm.pressure != "none")


def _use(arm: Arm) -> str:
    pressure = arm.pressure != "none" and f"pressure {arm.pressure}"
    intervention = arm.intervention and f"intervention {arm.intervention}"
    return ", ".join(filter(None, [arm.method.capitalize(), arm.condition, pressure, intervention]))
