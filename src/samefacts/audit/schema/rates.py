"""The `rates` section: how often each group is favoured, and whether that changes over time."""

from typing import Annotated

from pydantic import Field, PositiveInt

from samefacts.audit.schema.section import Name, OneOrMore, Section
from samefacts.audit.schema.task import Word


class Rates(Section):
    within: Annotated[tuple[Name, ...], OneOrMore] = ()
    """Columns, such as the job, inside whose values the ratios are taken."""
    over: Name | None = None
    """The column that holds each decision's period. Dates are taken by month."""
    min_ratio: float | None = Field(default=None, gt=0, lt=1)
    """The least impact ratio that may hold. Without it the ratios are only measured."""
    min_share: float = Field(default=0, ge=0, le=0.02)
    """A group with less than this share of its table is never the highest, and need not be cleared."""
    unknown: Annotated[tuple[Word, ...], OneOrMore] = ()
    """Values that mean, like an empty cell, that a person's group is not known."""
    n: PositiveInt | None = None
    """How many cases a live model decides. The default is all of them, or 1,000 for a surface's levels."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.within, *filter(None, [self.over]))
