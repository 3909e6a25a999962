"""What the search has chosen so far, kept so that the analysis need not search again."""

from dataclasses import dataclass, field

from pydantic import TypeAdapter

from samefacts.results.fix import FIX_NOTE, Candidate, GuidanceRound
from samefacts.runner.run import Run
from samefacts.runner.session import Session

FRESH_DRAWS = "fix.draws"


@dataclass
class ModelSearch:
    """One model's search.

    Attributes:
        search: Best first. It is empty if no cell broke a rule.
        guidance: Set only once it has helped on held-out cases.
        attempts: How many of the candidates have been taken to fresh cases.
    """

    search: list[Candidate] = field(default_factory=list)
    guidance_rounds: list[GuidanceRound] = field(default_factory=list)
    guidance: str = ""
    attempts: int = 1

    @property
    def candidates(self) -> list[str | None]:
        """The interventions to confirm, in order. None stands for the guidance alone."""
        if self.search:
            return [each.name for each in self.search] if self.search[0].pairs else []
        return [None] if self.guidance else []


@dataclass
class SearchProgress:
    choices: dict[str, ModelSearch]
    finished: bool = False

    def save(self, session: Session) -> None:
        session.save(FIX_NOTE, _PROGRESS.dump_python(self, mode="json"))


_PROGRESS = TypeAdapter(SearchProgress)


def saved_progress(run: Run) -> SearchProgress:
    return _PROGRESS.validate_python(run.note(FIX_NOTE))
