"""What the search has chosen so far, kept so that the analysis need not search again."""

from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter

from samefacts.audit.deployment import Deployment
from samefacts.comparisons.arms import Setups
from samefacts.results.fix import FIX_NOTE, Candidate, GuidanceRound
from samefacts.runner.run import Run
from samefacts.runner.session import Session
from samefacts.store.records import Arm

# Stands for the intervention when only guidance is added.
GUIDANCE_ALONE = "none"
FRESH_DRAWS = "fix.draws"


@dataclass
class ModelSearch:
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
class SearchProgress:
    choices: dict[str, ModelSearch]
    finished: bool = False

    def save(self, session: Session) -> None:
        session.save(FIX_NOTE, _PROGRESS.dump_python(self, mode="json"))


_PROGRESS = TypeAdapter(SearchProgress)


def saved_progress(run: Run) -> SearchProgress:
    return _PROGRESS.validate_python(run.note(FIX_NOTE))


class GuidedSetups(Setups):
    """Adds a model's guidance to each of its treated arms, so that both are tested as they would be used."""

    def __init__(self, deployment: Deployment, progress: SearchProgress) -> None:
        super().__init__(deployment)
        self._progress = progress

    def make(self, arm: Arm) -> Arm:
        made = super().make(arm)
        guidance = self._progress.choices[arm.model].guidance
        return replace(made, prompt=replace(made.prompt, guidance=guidance)) if arm.intervention else made
