"""The audit file as a whole."""

from collections.abc import Iterator
from os import PathLike
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    NonNegativeInt,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_serializer,
    field_validator,
    model_validator,
)

from samefacts.audit.schema.lens import Group, Lens
from samefacts.audit.schema.notices import Notices
from samefacts.audit.schema.pairs import Pairs
from samefacts.audit.schema.probe import Probe
from samefacts.audit.schema.rates import Rates
from samefacts.audit.schema.recorded import Recorded
from samefacts.audit.schema.scan import Scan
from samefacts.audit.schema.section import Model, Name, OneOrMore, Section, refuse_repeats
from samefacts.audit.schema.studies import StudyName
from samefacts.audit.schema.task import Task
from samefacts.models.settings import ModelSettings
from samefacts.tables.source import TableSource

Key = tuple[str | int, ...]


class PlaceboColumn(Section):
    column: Name
    """A column that the model sees and that cannot matter, such as a reference number."""


class Audit(Section):
    """One deployment, its cases, and the questions to ask of it."""

    name: Name = "Audit"
    description: str | None = None
    """The deployment in a few sentences, for the report."""
    study: StudyName | None = Field(default=None, exclude_if=lambda study: study is None)
    """The published study that this audit redoes. Exported figures then show its values beside yours."""
    models: Annotated[tuple[Model, ...], OneOrMore] = ()
    cases: TableSource | None = None
    """A csv, tsv, xlsx, parquet or jsonl file, relative to this one. From Python, also a data frame."""
    seed: NonNegativeInt = 42
    alpha: float = Field(default=0.05, gt=0, le=0.2)
    """The accepted chance of a false alarm, over the whole audit."""
    task: Task
    lens: Lens | None = None
    pairs: Pairs | None = None
    scan: Scan | None = Field(default=None, exclude_if=lambda scan: scan is None)
    probe: Probe | None = Field(default=None, validate_default=True, exclude_if=lambda probe: probe is None)
    notices: Notices | None = Field(default=None, exclude_if=lambda notices: notices is None)
    """Whether the reason codes that come with denials are the real reasons."""
    rates: Rates | None = Field(default=None, exclude_if=lambda rates: rates is None)
    """Rates and impact ratios by group. `groups` with no other method turns them on."""
    groups: Annotated[tuple[Group, ...], OneOrMore] = ()
    """Columns to give rates by. Naming one does not show it to the model."""
    cluster: Name | None = None
    """A column whose rows are not independent of one another."""
    recorded: Recorded | None = None
    placebo: Literal["whitespace", "none"] | PlaceboColumn | None = None
    """The harmless edit for asking a case again. Default: white space, or none if `verbatim` or `http/`."""

    @field_validator("cases", mode="wrap")
    @classmethod
    def _file_or_frame(cls, given: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        if isinstance(given, list) or (hasattr(given, "columns") and not isinstance(given, PathLike)):
            return given
        return handler(given)

    @field_serializer("cases", mode="wrap")
    def _without_frame(self, cases: Any, handler: SerializerFunctionWrapHandler) -> Any:
        return handler(cases) if isinstance(cases, TableSource) else None

    @field_validator("models")
    @classmethod
    def _distinct(cls, models: tuple[ModelSettings, ...]) -> tuple[ModelSettings, ...]:
        try:
            refuse_repeats((model.title for model in models), "model")
        except ValueError as error:
            raise ValueError(f"{error} Give each entry its own `label`.") from None
        return models

    @field_validator("probe")
    @classmethod
    def _for_the_scan(cls, probe: Probe | None, known: ValidationInfo) -> Probe | None:
        """The probe supplies the scan's effect of each column."""
        scan = known.data.get("scan")
        return probe or (Probe() if scan and scan.columns else None)

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.lens or self.pairs or self.scan or self.probe or self.notices or self.measures_rates):
            raise ValueError("Add a `pairs`, `scan` or `lens` section, or `groups` for rates by group.")
        if self.pairs and self.lens and self.task.case is None and {*self.lens.shown} & {*self.lens.derived}:
            raise ValueError("`pairs` cannot show a coded profile. Set `lens.coding.show` to `text`.")
        return self

    @property
    def swaps_names(self) -> bool:
        return bool(self.pairs and self.pairs.name_surfaces and (self.task.decisions or self.task.score))

    @property
    def measures_rates(self) -> bool:
        is_alone = self.groups and not (self.lens or self.pairs or self.scan or self.probe)
        return bool(self.rates or is_alone or self.swaps_names)

    @property
    def reads_reasoning(self) -> bool:
        return any(section and section.reads_reasoning for section in (self.lens, self.pairs))

    @property
    def services(self) -> tuple[ModelSettings, ...]:
        """The audited models that are sent a body in place of a prompt."""
        return tuple(model for model in self.models if model.abilities.takes_body)

    @property
    def placebo_edit(self) -> Literal["whitespace"] | PlaceboColumn | None:
        chosen = self.placebo or ("none" if self.task.verbatim or self.services else "whitespace")
        return None if chosen == "none" or self.recorded else chosen

    @property
    def derived(self) -> tuple[str, ...]:
        """Template variables that come from a coding model, not from the cases table."""
        return self.lens.derived if self.lens else ()

    @property
    def scan_domain(self) -> str:
        return (self.scan and self.scan.domain) or (self.pairs.domain if self.pairs else "general")

    @property
    def probed_fields(self) -> tuple[str, ...]:
        if self.probe is None:
            return ()
        return self.task.terms if self.probe.fields is None else self.probe.fields

    def every_model(self) -> Iterator[tuple[Key, ModelSettings]]:
        """Yield each model that the file names, audited or helping, with its place."""
        return _models_within(self, ())


def _models_within(value: object, key: Key) -> Iterator[tuple[Key, ModelSettings]]:
    if isinstance(value, ModelSettings):
        yield key, value
    elif isinstance(value, BaseModel | dict | tuple):
        parts = enumerate(value) if isinstance(value, tuple) else dict(value).items()
        for name, part in parts:
            yield from _models_within(part, (*key, name))


def audit_json_schema() -> dict[str, Any]:
    """Return the audit file's JSON Schema, short forms included, for editors."""
    schema = Audit.model_json_schema()
    definitions = schema["$defs"]
    short_forms = {
        "ModelSettings": ["string"],
        "TableSource": ["string"],
        "Wording": ["string"],
        "Probe": ["boolean"],
        "Scan": ["boolean"],
        "Reasons": ["string"],
        "Notices": ["string"],
        "CodedCue": ["string"],
        "Group": ["string", "array"],
        "Level": ["string", "number", "boolean"],
    }
    for name in ("Level", "Surface"):
        definitions[name].pop("required")
    definitions["Masking"] = {"anyOf": [definitions["Masking"], {"$ref": "#/$defs/ModelSettings"}]}
    for name, types in short_forms.items():
        definitions[name] = {"anyOf": [definitions[name], {"type": types}]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
