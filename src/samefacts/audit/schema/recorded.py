"""The `recorded` section: a log of past decisions, read in place of calls."""

from typing import Annotated

from pydantic import Field

from samefacts.audit.schema.section import Name, OneOrMore, Section
from samefacts.tables.source import TableSource


class Recorded(Section):
    file: TableSource
    """A long table with a row for each decision."""
    case: Name
    """The column that says which case was decided. `cases`, if given, needs the same column."""
    within: Annotated[tuple[Name, ...], OneOrMore] = Field(default=(), exclude_if=lambda names: not names)
    """Where case ids recur, as in each job's own numbering: the columns that tell those cases apart."""
    decision: Name = "decision"
    model: Name | None = None
    """The column that says which model decided. Leave it out when there is only one."""
    level: Name | None = None
    """For pairs: the column that holds the surface's level."""
    base: Name | None = None
    """The level that the lens reads and twins are set against. The default is the surface's base."""
    replicate: Name | None = None
    """The column that numbers repeated runs of one case."""
    reasoning: Name | None = None
