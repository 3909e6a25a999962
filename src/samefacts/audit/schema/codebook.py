"""The lens's helper models: one that codes documents into cues, and one that reads stated reasons."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, field_validator, model_validator

from samefacts.audit.schema.section import Model, Name, Section, refuse_repeats, unknown
from samefacts.audit.schema.task import RESERVED_FIELDS, TextFile
from samefacts.tables.values import same_value, value_key

PROFILE = "profile"
NOT_STATED = "not stated"
YES, NO = "yes", "no"


class CodedCue(Section):
    """One thing to look for in a document. Short form: its `text` alone, for a yes-or-no cue."""

    text: Name
    """A statement or a question, as the coder and the audited model read it."""
    levels: dict[Name, Name | None] | tuple[Name, ...] = ()
    """The choices of a categorical cue, each with or without a description. `not stated` is added."""
    combine: Literal["agree", "first", "last", "highest"] = "agree"
    """Which level stands when the parts of a split document differ. `highest` is the latest in `levels`."""

    @classmethod
    def from_shorthand(cls, given: Any) -> Any:
        return {"text": given}

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if len(self.levels) == 1:
            raise ValueError("List two or more `levels`, or none for a yes-or-no cue.")
        if any(same_value(level, NOT_STATED) for level in self.levels):
            raise ValueError(f"The coder can always answer {NOT_STATED!r}. Remove it from `levels`.")
        if len({value_key(level) for level in self.levels}) < len(self.levels):
            raise ValueError("Two of the `levels` are spellings of one value.")
        if not self.levels and self.combine != "agree":
            raise ValueError("A yes-or-no cue is yes when any part says so. `combine` needs `levels`.")
        return self

    @property
    def choices(self) -> tuple[str, ...]:
        """The values that a coded document can have, besides an empty one."""
        return tuple(self.levels) or (YES, NO)

    def meaning(self, level: str) -> str | None:
        return self.levels.get(level) if isinstance(self.levels, dict) else None


Families = Annotated[dict[Name, Annotated[dict[Name, CodedCue], Field(min_length=1)]], Field(min_length=1)]


def codebook_file(given: Any) -> str | None:
    """Return the path, if a `codebook` setting names a file."""
    path = given.get("file") if isinstance(given, dict) and len(given) == 1 else given
    return path if isinstance(path, str) else None


def _in_families(given: Any) -> Any:
    if codebook_file(given):
        raise ValueError("A codebook file is read with the audit. Pass the audit as a path or a dict.")
    for name, cues in given.items() if isinstance(given, dict) else ():
        if isinstance(cues, str) or (isinstance(cues, dict) and {"text", "levels"} <= set(cues)):
            raise ValueError(f"{name!r} is a cue with no family. Write `Family: {{{name}: ...}}`.")
    return given


Codebook = Annotated[
    Families, BeforeValidator(_in_families, json_schema_input_type=Families | TextFile | str)
]


class Coding(Section):
    """Turns a column of documents into cues."""

    model: Model
    """The coder. It sees the codebook and one document, and nothing else of the case."""
    text: Name
    """The column that holds each case's document."""
    codebook: Codebook
    """Families, each with its cues; or `{file: ...}`, a YAML file of the same."""
    instructions: Name | None = None
    """Coding rules that apply to every cue."""
    show: Literal["profile", "text"] = "profile"
    """What the audited model sees. In `task.case`, write `{{ profile }}`, single cues or the column."""
    human: dict[Name, Name] = {}
    """For any cue, a column of codes that people gave. Empty cells are left out of the comparison."""
    repeat: NonNegativeInt = 50
    """How many documents are coded twice, to measure the coder's agreement with itself."""
    max_characters: int = Field(default=100_000, ge=200)
    """The most of a document to send in one call."""
    too_long: Literal["refuse", "split"] = "refuse"
    """Whether a longer document stops the audit before any call, or is coded in parts."""

    @field_validator("codebook")
    @classmethod
    def _usable_names(cls, codebook: Families) -> Families:
        names = [name for family in codebook.values() for name in family]
        refuse_repeats(names, "cue")
        for name in names:
            if name in (PROFILE, *RESERVED_FIELDS):
                raise ValueError(f"The name {name!r} has another use. Give the cue a different one.")
        return codebook

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if strangers := [name for name in self.human if name not in self.cues]:
            raise ValueError(f"In `human`: {unknown('cue', strangers[0], self.cues)}")
        return self

    @property
    def cues(self) -> dict[str, CodedCue]:
        return {name: cue for family in self.codebook.values() for name, cue in family.items()}

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.text, *self.human.values())


class Reasons(Section):
    """Compares stated reasons with behaviour; it changes no verdict. Short form: the model's name."""

    model: Model
    """The scorer. It sees the list of cues and one reasoning."""
    most: int | None = Field(default=None, ge=1)
    """The most reasonings to score for each model and condition. The default is all of them."""
    describe: dict[Name, Name] = {}
    """What a cue means, where its name does not say."""
    columns: dict[Name, Name] = {}
    """For a `recorded/COLUMN` model: its column of decisions, and the column that holds its reasoning."""

    @classmethod
    def from_shorthand(cls, given: Any) -> Any:
        return {"model": given}
