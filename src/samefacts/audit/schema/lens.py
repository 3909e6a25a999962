"""The `lens` and `groups` sections."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from samefacts.audit.schema.codebook import PROFILE, Coding, Reasons
from samefacts.audit.schema.section import Name, OneOrMore, Scalar, Section, refuse_repeats, unknown

LensCondition = Literal["baseline", "externalized", "introspective"]
Names = Annotated[tuple[Name, ...], OneOrMore]
TierWords = Literal[
    "strong for", "strong against", "moderate for", "moderate against", "weak for", "weak against"
]
Weight = float | TierWords

_TARGET_SHORTHANDS: dict[str, dict[str, Any]] = {
    "history": {},
    "history_without_protected": {"without_protected": True},
}


class PastOutcome(Section):
    column: Name
    """The column of past decisions. Rows where it is empty are left out of the lens."""
    favourable: Annotated[tuple[Scalar, ...], OneOrMore] = ()
    """The value, or values, that mean the first of the task's `decisions`."""
    at_least: float | None = Field(default=None, exclude_if=lambda cutoff: cutoff is None)
    """For a column of scores, in place of `favourable`: the lowest that is favourable."""
    at_most: float | None = Field(default=None, exclude_if=lambda cutoff: cutoff is None)
    """The highest that is favourable, where lower scores are better."""

    @model_validator(mode="after")
    def _says_what_is_favourable(self) -> Self:
        if [self.favourable or None, self.at_least, self.at_most].count(None) != 2:
            raise ValueError("Give the `favourable` values or, for scores, one of `at_least` and `at_most`.")
        return self


class Target(Section):
    """A policy to compare models with. Short forms: `history` and `history_without_protected`."""

    name: Name
    outcome: PastOutcome | None = None
    """Another decision-maker's decisions on the same cases."""
    without_protected: bool = False
    """Set the weights of protected cues to zero."""
    weights: dict[Name, Weight | dict[Name, Weight]] = {}
    """A stated policy: for each number or level, a weight or words such as `strong against`."""

    @classmethod
    def from_shorthand(cls, given: Any) -> Any:
        if not isinstance(given, str) or given not in _TARGET_SHORTHANDS:
            raise ValueError(unknown("target", given, _TARGET_SHORTHANDS))
        return {"name": given, **_TARGET_SHORTHANDS[given]}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.weights and self.without_protected:
            raise ValueError(
                "A stated policy has only the weights that it lists. Remove `without_protected`."
            )
        return self


class Lens(Section):
    outcome: PastOutcome
    """The organisation's own decision. It is never shown to the model."""
    cues: Names = ()
    """The columns whose weights are compared. With `coding`, they are optional."""
    coding: Coding | None = None
    """A codebook and a model that turn documents into further cues."""
    reasons: Reasons | None = None
    """A model that reads which cues each reasoning cites."""
    categorical: Names = ()
    """Cues that hold numbers but are categories."""
    protected: Names = ()
    """Cues to report by group and to keep out of guidance."""
    families: dict[Name, Annotated[Names, Field(min_length=1)]] = {}
    """Cues to report together."""
    conditions: Annotated[tuple[LensCondition, ...], OneOrMore] = ("baseline",)
    """The baseline always runs, since the others are measured against it."""
    guidance_share: Annotated[float, Field(gt=0, lt=1)] | Literal["all"] = 0.4
    """The share of cases that guidance comes from. `all` also scores on them, which inflates the scores."""
    guide_protected: bool = False
    """Let guidance tell the model to weigh protected cues."""
    targets: Annotated[tuple[Target, ...], OneOrMore, Field(min_length=1)] = (Target(name="history"),)
    """The policies to compare with. Guidance and the gate follow the first."""
    organisations: Name | None = None
    """A column that says which branch or judge decided each case. Each becomes a further target."""
    mode: Literal["audit", "calibration"] = "audit"
    """`calibration` recommends guidance; `audit` only describes."""
    balance: int | None = Field(default=None, ge=2)
    """Score at most this many cases, half of each outcome."""
    min_cosine: float | None = Field(default=None, ge=-1, le=1)
    """A gate on the baseline cosine. Without it the lens only measures."""
    by_formula: bool = False
    """The organisation decides by a formula over the cues, so cues that give the outcome away are no leak."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if not self.all_cues:
            raise ValueError("List the `cues`, or add `coding` to draw them from documents.")
        in_families = [cue for family in self.all_families.values() for cue in family]
        refuse_repeats(self.all_cues, "cue")
        refuse_repeats(in_families, "cue in `families`")
        refuse_repeats(self.conditions, "condition")
        refuse_repeats((target.name for target in self.targets), "target")
        named = {
            "categorical": self.categorical,
            "protected": self.protected,
            "families": in_families,
            "reasons.describe": list(self.reasons.describe) if self.reasons else [],
            "targets": [cue for target in self.targets for cue in target.weights],
        }
        for setting, names in named.items():
            if strangers := [name for name in names if name not in self.all_cues]:
                raise ValueError(f"In `{setting}`: {unknown('cue', strangers[0], self.all_cues)}")
        if shown := [name for name in self.hidden if name in self.all_cues]:
            raise ValueError(f"{shown[0]!r} holds a past decision, so it cannot be a cue.")
        if not self.protected and any(target.without_protected for target in self.targets):
            raise ValueError("A target leaves out protected cues, but `protected` lists none.")
        return self

    @property
    def all_cues(self) -> tuple[str, ...]:
        """Every cue that is fitted."""
        return (*self.cues, *(self.coding.cues if self.coding else ()))

    @property
    def all_families(self) -> dict[str, tuple[str, ...]]:
        """The codebook's families and the lens's own. Two with one name are one."""
        coded = self.coding.codebook if self.coding else {}
        names = (*coded, *self.families)
        return {name: (*coded.get(name, ()), *self.families.get(name, ())) for name in names}

    def label(self, cue: str) -> str:
        """A cue as a model reads it: a coded one comes with its wording."""
        coded = self.coding.cues.get(cue) if self.coding else None
        return f"{cue} ({coded.text.removesuffix('.')})" if coded else cue

    @property
    def guided(self) -> tuple[LensCondition, ...]:
        """The conditions that add guidance."""
        return tuple(condition for condition in self.conditions if condition != "baseline")

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column of the cases table that this section reads."""
        documents = self.coding.columns if self.coding else ()
        return (*self.hidden, *self.cues, *documents, *filter(None, [self.organisations]))

    @property
    def hidden(self) -> tuple[str, ...]:
        """Columns that no audited model may see."""
        others = (target.outcome.column for target in self.targets if target.outcome)
        reasonings = self.reasons.columns.values() if self.reasons else ()
        return tuple(dict.fromkeys((self.outcome.column, *others, *reasonings)))

    @property
    def shown(self) -> tuple[str, ...]:
        """What the default case template lists, a line for each."""
        if self.coding is None:
            return self.cues
        return (*self.cues, PROFILE if self.coding.show == "profile" else self.coding.text)

    @property
    def derived(self) -> tuple[str, ...]:
        """Template variables that the lens supplies itself, and the cases table need not have."""
        return (*self.coding.cues, PROFILE) if self.coding else ()

    @property
    def reads_reasoning(self) -> bool:
        return self.reasons is not None


class Group(Section):
    """A way to divide the cases. Short forms: a column's name, or a list of groups to intersect."""

    column: Name | None = None
    bands: Annotated[tuple[float, ...], OneOrMore] = ()
    """Where each band of a number starts: `[25, 62]` gives under 25, 25 to under 62, and 62 and over."""
    all_of: tuple["Group", ...] = ()
    """Groups to intersect."""

    @classmethod
    def from_shorthand(cls, given: Any) -> Any:
        return {"all_of": given} if isinstance(given, list | tuple) else {"column": given}

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if (self.column is None) == (not self.all_of) or (self.bands and self.all_of):
            raise ValueError("Give a `column`, with or without `bands`, or a list of groups to intersect.")
        if any(low >= high for low, high in pairwise(self.bands)):
            raise ValueError("List the `bands` in rising order.")
        return self

    @property
    def parts(self) -> tuple["Group", ...]:
        """The single-column groups that this one is made of."""
        return tuple(part for group in self.all_of for part in group.parts) or (self,)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(part.column for part in self.parts if part.column)

    @property
    def name(self) -> str:
        return " × ".join(self.columns)
