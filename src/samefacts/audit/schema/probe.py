"""The `probe` section."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from samefacts.audit.schema.section import Name, OneOrMore, Section


class Probe(Section):
    cues: Annotated[tuple[Name, ...], OneOrMore] = ()
    """The default is the protected cues, and the lens's most suspicious. With no lens, every column shown."""
    protected: Annotated[tuple[Name, ...], OneOrMore] = Field(default=(), exclude_if=lambda names: not names)
    """Columns that a model must not use, beside those in `lens.protected`."""
    fields: Annotated[tuple[Name, ...], OneOrMore] | None = None
    """The fields that are compared beside the decision. The default is every field that is not text."""
    n: PositiveInt | Literal["auto"] = "auto"
    """How many cases to change. With `auto`, each cue stops once it is settled."""
    tolerance: float = Field(default=0.05, gt=0, lt=0.5)
    """A cue is ignored when each level is shown to move decisions by less than 0.6 times this."""

    @classmethod
    def from_shorthand(cls, given: Any) -> Any:
        return {} if given is True else given
