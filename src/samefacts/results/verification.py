"""What `verify` found."""

from typing import Literal

from samefacts.results.record import Record

Layer = Literal["plan", "request", "reply", "decision", "results", "file"]


class Mismatch(Record):
    layer: Layer
    place: str
    problem: str

    def __str__(self) -> str:
        return f"{self.layer}: {self.place}: {self.problem}"


class Verification(Record):
    kind: Literal["bundle", "run"]
    decisions: int
    """The rows of the decisions table."""
    files: list[str]
    """The files that were compared with the evidence."""
    mismatches: list[Mismatch]
    """The first few of each layer."""
    counts: dict[Layer, int]
    """How many mismatches each layer has in all."""
    unchecked: list[str]
    """What this evidence cannot show."""

    @property
    def ok(self) -> bool:
        return not self.counts

    @property
    def exit_code(self) -> int:
        return 0 if self.ok else 1
