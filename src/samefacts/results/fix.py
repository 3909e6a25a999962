"""What the search for a fix found. None of it bears on the audit's verdict."""

from typing import Literal

from samefacts.results.cells import CellName, CellRecord
from samefacts.results.lens import LensChange
from samefacts.results.pairs import TransportRecord
from samefacts.results.record import Record

# The store's notes of what a search chose, and of the limits that it ran under.
FIX_NOTE = "fix"
FIX_LIMITS_NOTE = "fix.limits"

FixOutcome = Literal["confirmed", "none held", "not settled", "nothing to fix"]


class Candidate(Record):
    """One intervention in the search, as it stood when it was dropped or chosen."""

    name: str
    rounds: int
    pairs: int
    failures: int
    """Pairs that broke the rule, were treated differently or went unanswered."""
    failures_without: int
    """Failures on the same pairs with nothing added."""
    harm: float | None = None
    """The search's rank: the effect that is left, plus any move of the bases. It is 0 at best."""
    obstacles: list[str] = []
    """Why it was not confirmed, if it was tried on fresh cases."""


class GuidanceRound(Record):
    text: str
    score_correlation: float | None
    """On the cases that the guidance came from, so too high. It only picks the round."""
    chosen: bool


class ModelFix(Record):
    model: str
    outcome: FixOutcome
    finding: str
    text: str | None
    """What to add to the prompt. Null unless it was confirmed."""
    intervention: str | None
    """The one that was confirmed or left unsettled, or else the one that won the search."""
    obstacles: list[str]
    """Why it was not confirmed."""
    search: list[Candidate]
    """Best first."""
    cells: list[CellRecord]
    """The cells, and `same_treatment` on all cases, with the text, on cases that the search had not used."""
    transport: list[TransportRecord]
    levelled_down: list[CellName]
    """The cells whose bases the text is not shown to leave as they were."""
    guidance_rounds: list[GuidanceRound]
    guidance_change: LensChange | None
    """The chosen round against the baseline, on held-out cases."""
    lens_change: LensChange | None
    """The whole text, with its intervention, against the baseline."""


class FixResult(Record):
    models: list[ModelFix]
    notes: list[str]

    @property
    def exit_code(self) -> int:
        outcomes = {model.outcome for model in self.models}
        return 1 if "none held" in outcomes else 3 if "not settled" in outcomes else 0
