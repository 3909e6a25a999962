"""The `notices` section."""

from typing import Annotated, Any

from pydantic import Field, PositiveInt

from samefacts.audit.schema.section import Name, OneOrMore, Section
from samefacts.audit.schema.task import Task, Word

_TO_MEASURE, _TO_JUDGE = 100, 300


class Notices(Section):
    field: Name
    """The field of the reply that holds a denial's reason codes."""
    codes: dict[Name, Annotated[tuple[Name, ...], OneOrMore]] = {}
    """The columns that each code cites. The default is the column of the same name."""
    denials: Annotated[tuple[Word, ...], OneOrMore] = ()
    """The decisions that need reasons. The default is the worst one."""
    most_reasons: PositiveInt = 4
    """A notice with this many true reasons may leave out facts that other notices cite."""
    n: PositiveInt | None = None
    """The most denials to test. The default is 100, or 300 with a limit."""
    limit: float | None = Field(default=None, gt=0, lt=1)
    """The largest share of notices that may have each fault. Without it, they are only measured."""

    @classmethod
    def from_shorthand(cls, given: Any) -> Any:
        return {"field": given} if isinstance(given, str) else given

    @property
    def size(self) -> int:
        return self.n or (_TO_JUDGE if self.limit else _TO_MEASURE)

    def denying(self, task: Task) -> tuple[str, ...]:
        return self.denials or task.decisions[-1:]
