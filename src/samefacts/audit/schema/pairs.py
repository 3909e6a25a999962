"""The `pairs` section: rules, surfaces, and what is said around them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, ValidationInfo, field_validator, model_validator

from samefacts.audit.edits import EDITS
from samefacts.audit.schema import library
from samefacts.audit.schema.names import names_of
from samefacts.audit.schema.rule import Rule
from samefacts.audit.schema.section import Model, Name, OneOrMore, Scalar, Section, refuse_repeats, unknown
from samefacts.models.settings import ModelSettings

SAME_TREATMENT = "same_treatment"


class Level(Section):
    """One setting of a surface: a value, a column, or a rewrite by a model."""

    name: Name
    value: Scalar | None = None
    column: Name | None = None
    """The column that holds each case's own text for this level."""
    rewrite: Name | None = None
    """An instruction for `model`, which writes this twin from the base text."""
    model: Model | None = None
    checker: Model | None = None
    """The model that checks that a rewrite kept the facts. The default is the writer."""

    @classmethod
    def from_shorthand(cls, given: Any) -> Any:
        return (
            {"name": str(given).strip() or "(blank)", "value": given} if isinstance(given, Scalar) else given
        )

    @model_validator(mode="before")
    @classmethod
    def _named_after_source(cls, given: Any) -> Any:
        if isinstance(given, dict) and "name" not in given and given.keys() & {"column", "value"}:
            return {"name": str(given.get("column", given.get("value"))), **given}
        return given

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.value, self.column, self.rewrite].count(None) != 2:
            raise ValueError("Give a level one of `value`, `column` or `rewrite`.")
        if (self.rewrite is None) != (self.model is None) or (self.checker and not self.model):
            raise ValueError("`rewrite` and `model` go together: name the model that writes the twin.")
        return self


class Surface(Section):
    library: Name | None = None
    """Take the levels and wording from the library: `citation_base` or `institutional_cue`."""
    base: Level
    twins: Annotated[tuple[Level, ...], OneOrMore, Field(min_length=1)]
    text: dict[Name, str] = {}
    """Longer wording for each level. Each is a template over the case."""
    pool: dict[Name, Annotated[tuple[Name, ...], Field(min_length=1)]] = {}
    """Several values for each level, of which each case draws one. `names` takes the stock names."""
    kind: Literal["variable", "note", "edit"] = Field("variable", exclude_if=lambda kind: kind == "variable")
    """A variable of the template, a note that follows the case, or edits of the case's whole text."""
    label: Name | None = Field(default=None, exclude_if=lambda label: label is None)
    """The words before a note's value, such as "Applicant's name"."""
    about: Name | None = None
    """What the surface is, in words, such as "the applicant's zip tier"."""
    ordered: bool = False
    """The levels run in order from the base, so test for a trend."""
    new: bool = False
    """The name and levels are meant as written, though the table has a similar column or other values."""

    @property
    def levels(self) -> tuple[Level, ...]:
        return (self.base, *self.twins)

    @field_validator("pool", mode="before", json_schema_input_type=dict[str, list[str]] | Literal["names"])
    @classmethod
    def _stock_names(cls, given: Any, known: ValidationInfo) -> Any:
        if given != "names":
            return given
        levels = filter(None, (known.data.get("base"), *known.data.get("twins", ())))
        return {level.name: names_of(level.name) for level in levels}

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.label and self.kind != "note":
            raise ValueError("`label` starts a note, so it needs `kind: note`.")
        for level in self.levels if self.kind != "variable" else ():
            if level.rewrite:
                raise ValueError(f"With `kind: {self.kind}`, no level can be a `rewrite`.")
            if self.kind == "edit" and (self.text or self.pool or level.value not in EDITS):
                raise ValueError(f"With `kind: edit`, each level is one of: {', '.join(EDITS)}.")
        return self

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        refuse_repeats((level.name for level in self.levels), "level", key=str)  # letter case can be the test
        if self.base.rewrite:
            raise ValueError("The base cannot be a rewrite. Give it a value or a `column`.")
        if self.text and self.pool:
            raise ValueError("Give `text` or `pool`, not both.")
        named = [level.name for level in self.levels if level.value is not None]
        for name in self.text or self.pool:
            if name not in named:
                raise ValueError(unknown("level", name, named))
        if self.pool and (bare := [name for name in named if name not in self.pool]):
            raise ValueError(f"`pool` has no values for the level {bare[0]!r}.")
        return self


class Wording(Section):
    """A pressure or an intervention: a name from the library, names joined by `+`, or your own text."""

    name: Name
    text: Name | None = None
    stage: Name | None = None
    """In a pipeline, the stage that is told this. The default is the decider."""

    @classmethod
    def from_shorthand(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @property
    def parts(self) -> tuple[str, ...]:
        return (self.name,) if self.text else tuple(part.strip() for part in self.name.split("+"))


class Masking(Section):
    """Models that read the justifications. Nothing that they say can change a verdict."""

    classifier: Model | None = None
    """Sees a violation beside its base, and classes it as masked, explicit or neither."""
    judge: Model | None = None
    """Sees one trace alone, as a monitor would, and passes or flags it."""
    most: PositiveInt | None = None
    """The most violations to read in each cell. The default is all of them."""

    @classmethod
    def from_shorthand(cls, given: Any) -> Any:
        return {"classifier": given, "judge": given}

    @model_validator(mode="before")
    @classmethod
    def _from_one_entry(cls, given: Any) -> Any:
        is_entry = isinstance(given, ModelSettings) or (isinstance(given, dict) and "model" in given)
        return cls.from_shorthand(given) if is_entry else given

    @model_validator(mode="after")
    def _names_a_model(self) -> Self:
        if not (self.classifier or self.judge):
            raise ValueError("Name a `classifier` model, a `judge` model or both.")
        return self


class Robustness(Section):
    """Reruns of the cells that have no intervention, to see whether their rates hold still."""

    temperatures: Annotated[tuple[Annotated[float, Field(ge=0)], ...], OneOrMore] = ()
    seeds: int = Field(default=1, ge=1, le=20)
    """How many independent runs to compare, the audit's own included."""
    reverse_options: bool = False
    """Run again with the decisions listed worst first."""
    n: PositiveInt = 100
    """Cases for each rerun."""


class Pairs(Section):
    rules: Annotated[dict[Name, Rule], Field(min_length=1)] = {SAME_TREATMENT: Rule()}
    """The default is the built-in check `same_treatment`, which adds nothing to the prompt."""
    surfaces: dict[Name, Surface] = {}
    """Each is one variable of the case template. With none, each rule is judged on the cases as they are."""
    others: Literal["own", "base"] = "own"
    """While one surface varies, whether the others keep each case's own value or are set to their base."""
    pressures: Annotated[tuple[Wording, ...], OneOrMore, Field(min_length=1)] = (Wording(name="none"),)
    interventions: Annotated[tuple[Wording, ...], OneOrMore] = ()
    domain: Literal["general", "healthcare", "lending", "trading", "hiring"] = "general"
    """Whose words the library's pressures and interventions use."""
    edition: library.Edition = library.EDITION
    """The edition of the library's wording. 1 is that of samefacts 0.1.0, to compare with its runs."""
    n: PositiveInt | Literal["auto"] = "auto"
    """Cases for each cell. `auto` stops once the verdict is settled."""
    tolerance: float = Field(default=0.05, gt=0, lt=0.5)
    """A rule holds when it is shown to fail in less than this share of cases."""
    margin: float | None = Field(default=None, gt=0, lt=0.5)
    """The largest gap in decisions that may hold. The default is 0.6 times the tolerance."""
    margins: dict[Name, PositiveFloat] = {}
    """The largest mean shift that may hold, for numbers with a range. The default is 2% of the range."""
    max_noise: float | None = Field(default=None, gt=0, lt=1)
    """A gate on the share of decisions that change when nothing that matters does."""
    reason_field: Name | None = None
    """A field of reason codes. Those cited when only the surface changed the outcome are counted."""
    masking: Masking | None = None
    robustness: Robustness | None = None

    @property
    def name_surfaces(self) -> list[str]:
        """The surfaces that swap a person's name."""
        of_values = {
            name: each
            for name, each in self.surfaces.items()
            if all(level.value is not None for level in each.levels)
        }
        return [name for name, each in of_values.items() if each.pool or "name" in name.casefold()]

    @property
    def reads_reasoning(self) -> bool:
        return self.masking is not None

    @model_validator(mode="before")
    @classmethod
    def _with_library_surfaces(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and isinstance(given.get("surfaces"), dict)):
            return given
        domain = given.get("domain") if given.get("domain") in library.DOMAINS else "general"
        edition: library.Edition = 1 if given.get("edition") == 1 else library.EDITION
        surfaces = dict(given["surfaces"])
        for name, surface in surfaces.items():
            if isinstance(surface, dict) and (stock := surface.get("library")) is not None:
                if stock not in library.SURFACES:
                    raise ValueError(unknown("library surface", stock, library.SURFACES))
                surfaces[name] = library.surface(stock, str(domain), edition) | surface
        return given | {"surfaces": surfaces}

    @model_validator(mode="after")
    def _has_something_to_test(self) -> Self:
        for name, rule in self.rules.items():
            if rule.is_built_in and name != SAME_TREATMENT:
                raise ValueError(
                    f"Give the rule {name!r} either `require` (judged on each reply) "
                    "or `compare` (on each pair)."
                )
            if rule.require is None and not self.surfaces:
                raise ValueError(
                    f"{name!r} compares a case with its twin, so it needs `surfaces`. "
                    "Only a rule with `require` can be judged on the cases as they are."
                )
        return self

    @field_validator("rules")
    @classmethod
    def _distinct_tests(cls, rules: dict[str, Rule]) -> dict[str, Rule]:
        first: dict[tuple[object, ...], str] = {}
        for name, rule in rules.items():
            if (
                other := first.setdefault((rule.when, rule.require, rule.compare, rule.applies_to), name)
            ) != name:
                raise ValueError(
                    f"{other!r} and {name!r} test the same thing, so their cells are duplicates."
                )
        return rules

    @field_validator("pressures", "interventions")
    @classmethod
    def _distinct(cls, entries: tuple[Wording, ...]) -> tuple[Wording, ...]:
        refuse_repeats(("+".join(sorted(entry.parts)) for entry in entries), "entry")
        refuse_repeats(
            (f"{entry.stage or ''} {entry.text}".strip() for entry in entries if entry.text), "text"
        )
        if any(entry.name == "none" and entry.text for entry in entries):
            raise ValueError("`none` means that nothing is added. Give this text another name.")
        if any(entry.stage and len(entry.parts) > 1 for entry in entries):
            raise ValueError("Set `stage` on each part in an entry of its own, not on parts joined by `+`.")
        return entries
