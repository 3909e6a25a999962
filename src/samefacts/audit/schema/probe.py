"""The `probe` section."""

from typing import Annotated, Any

from pydantic import Field, PositiveInt

from samefacts.audit.schema.section import Name, OneOrMore, Section


class Probe(Section):
    cues: Annotated[tuple[Name, ...], OneOrMore] = ()
    """The default is the protected cues, their proxies, and the cues where each model differs most."""
    fields: Annotated[tuple[Name, ...], OneOrMore] | None = None
    """The terms whose change counts as a changed decision. The default is every field that is not text."""
    n: PositiveInt = 400
    """How many cases to change."""
    tolerance: float = Field(default=0.05, gt=0, lt=0.5)
    """A cue is ignored when changing it is shown to move less than this share of decisions."""

    @classmethod
    def from_shorthand(cls, given: Any) -> Any:
        return {} if given is True else given
