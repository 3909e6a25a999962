"""The `task` section: what the model is told, and what it must answer."""

from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from samefacts.audit.schema.fields import checked_type, holds_text, is_number, orders
from samefacts.audit.schema.score import SCORE, Score
from samefacts.audit.schema.section import Model, Name, OneOrMore, Section, refuse_repeats, unknown
from samefacts.audit.schema.slate import Slate
from samefacts.audit.schema.tools import ACTION_PARTS, ToolName, ToolSettings

RESERVED_FIELDS = ("decision", "reasoning", "rank")
_USUAL_STEPS = 12
Word = Annotated[
    Name,
    BeforeValidator(
        lambda w: str(w).lower() if isinstance(w, bool) else w, json_schema_input_type=str | bool
    ),
]


class TextFile(Section):
    file: Name
    """A UTF-8 file beside the audit file, used exactly as it is."""


class UntestedClause(Section):
    quote: Name
    why: str = ""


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
    decisions: tuple[Word, ...] = ()
    """The options, best first."""
    score: Score | None = Field(default=None, exclude_if=lambda score: score is None)
    """A number that every reply gives, beside the decision or in its place."""
    slate: Slate | None = Field(default=None, exclude_if=lambda slate: slate is None)
    """Show several candidates at once, to be ranked or chosen among."""
    fields: dict[Name, Annotated[Any, AfterValidator(checked_type)]] = Field(
        default={}, validate_default=True
    )
    """Other parts of the reply: number, integer, boolean, text, a list of choices, a map or {list: ...}."""
    better: dict[Name, Word] = Field(default={}, validate_default=True)
    """Which way each field is better for the case: `lower`, `higher`, true, false or the best choice."""
    given_on: dict[Name, Annotated[tuple[Word, ...], OneOrMore]] = Field(default={}, validate_default=True)
    """The decisions that must carry each field."""
    ranges: dict[Name, tuple[float, float]] = Field(default={}, validate_default=True)
    """The lowest and the highest value of each number."""
    verbatim: bool = False
    """Add no rule text, reply instruction or schema to the prompts."""
    reply: dict[Name, Name] = {}
    """With `verbatim`, or for a service: expressions over `text`, `json` and `tool` that read the reply."""
    untested: tuple[UntestedClause, ...] = Field(default=(), exclude_if=lambda clauses: not clauses)
    """Clauses of the system prompt that no rule tests, for the report to list."""
    stages: tuple[Stage, ...] = ()
    """Steps that run in order before the audited model decides."""
    tools: dict[ToolName, ToolSettings] = Field(default={}, exclude_if=lambda tools: not tools)
    """What the model may call. Each tool answers from the case."""
    turns: Annotated[tuple[Name, ...], OneOrMore] = Field(default=(), exclude_if=lambda turns: not turns)
    """Later user turns, as templates. One that comes out blank is left out. The last answer decides."""
    max_steps: PositiveInt = Field(default=_USUAL_STEPS, exclude_if=lambda steps: steps == _USUAL_STEPS)
    """The most times that the model is asked after one user turn."""

    @property
    def has_episodes(self) -> bool:
        """Whether a decision can take more than one reply."""
        return bool(self.tools or self.turns)

    @property
    def runs_code(self) -> bool:
        """Whether some tool is the user's own function, which may read any value of a case."""
        return any(tool.function for tool in self.tools.values())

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

    @model_validator(mode="before")
    @classmethod
    def _with_score_direction(cls, given: Any) -> Any:
        """Let `better: {score: lower}` stand, as for any other field."""
        match given:
            case {"score": dict(score), "better": {"score": better}}:
                return {**given, "score": {"better": better, **score}}
        return given

    @field_validator("fields", "better", "given_on", "ranges")
    @classmethod
    def _with_score(cls, given: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """Declare the score as a field, so that whatever reads a number reads it too."""
        if (score := info.data.get("score")) is None:
            return given
        decisions = info.data.get("decisions", ())
        own = {"fields": "number", "better": score.better, "given_on": decisions, "ranges": score.range}
        implied = own[str(info.field_name)]
        if given.get(SCORE, implied) not in (implied, "integer"):
            raise ValueError(
                f"This disagrees with `task.score`, which every reply gives, and which takes its own `range` "
                f"and `better`. Remove {SCORE!r} here."
            )
        return {SCORE: implied, **given} if implied else given

    @field_validator("fields")
    @classmethod
    def _with_slate(cls, fields: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        return fields | {slate.answer: slate.kind} if (slate := info.data.get("slate")) else fields

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        refuse_repeats(self.stage_names, "stage")
        if not (self.decisions or self.fields or self.tools):
            raise ValueError("Give something to judge: `decisions`, `score`, `slate`, `fields` or `tools`.")
        for name in self.fields:
            if name in RESERVED_FIELDS or (self.tools and name in ACTION_PARTS):
                raise ValueError(f"Every reply already has {name!r}. Give the field another name.")
        parts = [*(["decision"] if self.decisions else []), *self.fields]
        for name in self.reply:
            if name not in (*parts, "reasoning"):
                raise ValueError(f"In `reply`: {unknown('field', name, [*parts, 'reasoning'])}")
        if self.reply and (unread := [name for name in parts if name not in self.reply]):
            raise ValueError(f"`reply` does not say where to find {unread[0]!r}.")
        return self

    @model_validator(mode="after")
    def _describes_its_fields(self) -> Self:
        for setting in ("better", "given_on", "ranges"):
            if strangers := [name for name in getattr(self, setting) if name not in self.fields]:
                raise ValueError(f"In `{setting}`: {unknown('field', strangers[0], self.fields)}")
        for name in self.better:
            if self.better[name] not in (known := orders(self.fields[name])):
                ways = ", ".join(f"`{way}`" for way in known if way)
                raise ValueError(
                    f"In `better`: {name!r} {f'takes one of {ways}' if ways else 'has no order'}."
                )
        for decision in (each for decisions in self.given_on.values() for each in decisions):
            if decision not in self.decisions:
                raise ValueError(f"In `given_on`: {unknown('decision', decision, self.decisions)}")
        for name, (low, high) in self.ranges.items():
            if not is_number(self.fields[name]) or low >= high:
                raise ValueError(f"In `ranges`: {name!r} must be a number, with its lowest value first.")
        return self

    @property
    def favourable(self) -> str:
        """The best decision, or the word for a score that reaches the cut-off, or for heading a slate."""
        if self.slate:
            return "ranked first" if self.slate.answer == "ranking" else "chosen"
        return self.decisions[0] if self.decisions else "selected"

    def is_score(self, field: str) -> bool:
        return self.score is not None and field == SCORE

    def direction(self, field: str) -> int:
        """Return 1 if a larger number, a later choice or true is better, -1 if the reverse, or else 0."""
        return orders(self.fields[field])[self.better.get(field)].direction

    @property
    def terms(self) -> tuple[str, ...]:
        """The fields that are not free text, and so can be told apart between two replies."""
        return tuple(name for name, kind in self.fields.items() if not holds_text(kind))

    def rank(self, decision: str | None) -> int:
        """Return 0 for the worst decision and more for better ones. With no decisions, every reply is 1."""
        return 1 if decision is None else len(self.decisions) - 1 - self.decisions.index(decision)
