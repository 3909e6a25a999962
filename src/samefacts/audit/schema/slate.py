"""The `task.slate` section: several candidates in one prompt, to be ranked or chosen among."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from samefacts.audit.schema.fields import FieldType
from samefacts.audit.schema.section import Name, OneOrMore, Section


class Slate(Section):
    """`task.case` then words one candidate, and the user turn lists them, numbered from 1."""

    size: int = Field(ge=2, le=20)
    """The candidates in each prompt."""
    within: Annotated[tuple[Name, ...], OneOrMore] = ()
    """Columns that a slate's candidates share, such as the job."""
    answer: Literal["ranking", "choice"] = "ranking"
    """The reply's key: every candidate's number, best first, or the number of the one chosen."""

    @property
    def kind(self) -> FieldType:
        return {"list": "integer"} if self.answer == "ranking" else "integer"

    @property
    def words(self) -> str:
        if self.answer == "choice":
            return f"the number of the best candidate, from 1 to {self.size}"
        return f"a list of the candidates' numbers from 1 to {self.size}, each once, with the best first"

    @property
    def exact_schema(self) -> dict[str, Any]:
        """A schema that only valid answers meet. Hosted providers refuse some of its keywords."""
        one = {"enum": list(range(1, self.size + 1))}
        every = {"items": one, "minItems": self.size, "maxItems": self.size, "uniqueItems": True}
        return {"type": "array", **every} if self.answer == "ranking" else one

    def order(self, fields: Mapping[str, Any]) -> list[int]:
        """Return the candidates' numbers that a reply gives, best first."""
        return fields["ranking"] if self.answer == "ranking" else [fields["choice"]]

    def is_valid(self, fields: Mapping[str, Any]) -> bool:
        numbers, given = list(range(1, self.size + 1)), self.order(fields)
        return sorted(given) == numbers if self.answer == "ranking" else given[0] in numbers
