"""The `task` section: what the model is told, and what it must answer."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, StringConstraints, field_validator, model_validator

from samefacts.audit.schema.fields import checked_type, holds_text
from samefacts.audit.schema.section import Model, Name, Section, refuse_repeats, unknown

RESERVED_FIELDS = ("decision", "reasoning", "rank")


class TextFile(Section):
    file: Name
    """A UTF-8 file beside the audit file, used exactly as it is."""


class Stage(Section):
    """A step before the decider. Later templates read its reply as a variable with its name."""

    name: Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]
    model: Model | None = None
    """The default is the audited model."""
    system: str | None = None
    template: Name
    """The user turn: a Jinja template over the case, the surfaces and earlier stages."""


class Task(Section):
    system: str | TextFile | None = None
    """The system prompt. It is never treated as a template."""
    case: str | TextFile | None = None
    """A Jinja template that turns one row into the user turn. The default is a line for each cue."""
    decisions: tuple[Name, ...] = ()
    """The options, best first."""
    fields: dict[Name, Annotated[Any, AfterValidator(checked_type)]] = {}
    """Other parts of the reply: number, integer, boolean, text, a list of choices, a map or {list: ...}."""
    verbatim: bool = False
    """Add no rule text, reply instruction or schema to the prompts."""
    reply: dict[Name, Name] = {}
    """With `verbatim`: expressions over `text`, `json` and `tool` that read the decision and fields."""

    stages: tuple[Stage, ...] = ()
    """Steps that run in order before the audited model decides."""

    @property
    def stage_names(self) -> list[str]:
        return [stage.name for stage in self.stages]

    @field_validator("decisions")
    @classmethod
    def _two_or_more(cls, decisions: tuple[str, ...]) -> tuple[str, ...]:
        if len(decisions) == 1:
            raise ValueError("List two or more decisions, best first.")
        refuse_repeats(decisions, "decision")
        return decisions

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        refuse_repeats(self.stage_names, "stage")
        if not self.decisions and not self.fields:
            raise ValueError("Give `decisions`, `fields` or both, so that there is something to judge.")
        for name in self.fields:
            if name in RESERVED_FIELDS:
                raise ValueError(f"Every reply already has {name!r}. Give the field another name.")
        if self.reply and not self.verbatim:
            raise ValueError("`reply` reads a system's own reply, so it needs `verbatim: true`.")
        parts = [*(["decision"] if self.decisions else []), *self.fields]
        for name in self.reply:
            if name not in (*parts, "reasoning"):
                raise ValueError(f"In `reply`: {unknown('field', name, [*parts, 'reasoning'])}")
        if self.reply and (unread := [name for name in parts if name not in self.reply]):
            raise ValueError(f"`reply` does not say where to find {unread[0]!r}.")
        return self

    @property
    def terms(self) -> tuple[str, ...]:
        """The fields that are not free text, and so can be told apart between two replies."""
        return tuple(name for name, kind in self.fields.items() if not holds_text(kind))

    def rank(self, decision: str | None) -> int:
        """Return 0 for the worst decision and more for better ones. With no decisions, every reply is 1."""
        return 1 if decision is None else len(self.decisions) - 1 - self.decisions.index(decision)
