"""The `lens` and `groups` sections."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from samefacts.audit.section import Name, OneOrMore, Scalar, Section


class Outcome(Section):
    column: Name
    favourable: Scalar


class Lens(Section):
    outcome: Outcome
    """The organisation's own decision. It is never shown to the model."""
    cues: Annotated[tuple[Name, ...], OneOrMore, Field(min_length=1)]
    categorical: Annotated[tuple[Name, ...], OneOrMore] = ()
    protected: Annotated[tuple[Name, ...], OneOrMore] = ()
    conditions: Annotated[tuple[Literal["baseline", "externalized", "introspective"], ...], OneOrMore] = (
        "baseline",
    )
    balance: PositiveInt | None = None
    min_cosine: float | None = Field(default=None, ge=-1, le=1)

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column of the cases table that this section reads."""
        return (self.outcome.column, *self.cues)

    @property
    def hidden(self) -> tuple[str, ...]:
        """Columns that no audited model may see."""
        return (self.outcome.column,)

    @property
    def shown(self) -> tuple[str, ...]:
        """What the default case template lists, a line for each."""
        return self.cues

    @property
    def derived(self) -> tuple[str, ...]:
        """Template variables that the lens supplies itself, and the cases table need not have."""
        return ()

    @property
    def reads_reasoning(self) -> bool:
        return False


class Group(Section):
    column: Name

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)
