"""What every section of the audit file shares."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetJsonSchemaHandler,
    PlainSerializer,
    StringConstraints,
    model_validator,
)
from pydantic_core import CoreSchema

from samefacts.errors import suggestion
from samefacts.models.registry import without_secrets
from samefacts.models.settings import ModelSettings

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Scalar = bool | int | float | str


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, given: Any) -> Any:
        return given if isinstance(given, dict | BaseModel) else cls.from_shorthand(given)

    @classmethod
    def from_shorthand(cls, given: Any) -> Any:
        """Turn a bare value into this section's settings, where it has a short form."""
        return given


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


class _OneOrMore(BeforeValidator):
    """Lets `cues: score` stand for `cues: [score]`, in editors too."""

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        many = handler(schema)
        return {"anyOf": [many, many["items"]]}


OneOrMore = _OneOrMore(_as_list)

# Any model that the file names. It is written to the store without its secrets.
Model = Annotated[ModelSettings, PlainSerializer(without_secrets)]


def refuse_repeats(names: Iterable[str], what: str, *, key: Callable[[str], str] = str.casefold) -> None:
    counts = Counter(map(key, names))
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"The {what} {repeated[0]!r} is listed twice.")


def unknown(what: str, name: object, valid: Iterable[object]) -> str:
    return f"There is no {what} {name!r}. {suggestion(name, valid)}"
