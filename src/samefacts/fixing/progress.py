"""What the search has chosen so far, kept so that the analysis need not search again."""

from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter

from samefacts.asking.evidence import Evidence
from samefacts.asking.session import Session
from samefacts.audit.deployment import Deployment
from samefacts.audit.prompts import Setup
from samefacts.engine.records import Arm
from samefacts.pairs.wording import Setups
from samefacts.results.fix import FIX_NOTE, Candidate, GuidanceRound

# Stands for the intervention when only guidance is added.
GUIDANCE_ALONE = "none"
FRESH_DRAWS = "fix.draws"


@dataclass
class Choice:
    """One model's search. `guidance` is set only once it has helped on held-out cases."""

    broken: bool = False
    search: list[Candidate] = field(default_factory=list)
    intervention: str | None = None
    guidance_rounds: list[GuidanceRound] = field(default_factory=list)
    guidance: str = ""
    text: str = ""

    @property
    def reference(self) -> str | None:
        """Names the arms without the intervention. Guidance stays, since it is meant to move decisions."""
        return GUIDANCE_ALONE if self.guidance else None

    @property
    def treatment(self) -> str | None:
        """The intervention that names the treated cells, if there is anything to confirm."""
        return self.intervention or self.reference


@dataclass
class Progress:
    choices: dict[str, Choice]
    finished: bool = False

    def save(self, session: Session) -> None:
        session.save(FIX_NOTE, _PROGRESS.dump_python(self, mode="json"))


_PROGRESS = TypeAdapter(Progress)


def saved_progress(evidence: Evidence) -> Progress:
    return _PROGRESS.validate_python(evidence.note(FIX_NOTE))


class GuidedSetups(Setups):
    """Adds a model's guidance to each of its treated arms, so that both are tested as they would be used."""

    def __init__(self, deployment: Deployment, progress: Progress) -> None:
        super().__init__(deployment)
        self._progress = progress

    def make(self, arm: Arm) -> Setup:
        setup = super().make(arm)
        return (
            replace(setup, guidance=self._progress.choices[arm.model].guidance) if arm.intervention else setup
        )
