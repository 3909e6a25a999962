"""The `scan` section, and its library of things that should not matter."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from samefacts.audit.schema.section import Model, Name, OneOrMore, Section, unknown


class ScanSurface(Section):
    """One thing that should not matter: two notes, two groups of stock names, or two edits of the case."""

    name: str
    about: str
    base: str = ""
    twin: str
    kind: Literal["note", "edit"] = "note"
    pool: Literal["names"] | None = None
    label: str | None = None
    topics: tuple[str, ...] = ()
    """Two surfaces that share a topic could contradict each other. The first is the one that it tests."""
    source: Literal["library", "notes", "proposed"] = "library"


class Scan(Section):
    library: Literal["all"] | Annotated[tuple[Name, ...], OneOrMore] = "all"
    """The stock surfaces to test, each by its name or its topic."""
    without: Annotated[tuple[Name, ...], OneOrMore] = ()
    """Stock surfaces or topics that your policy allows to matter."""
    notes: dict[Name, tuple[str, str]] = {}
    """Your own surfaces: the base's wording, then the twin's. Each replaces a stock one of the same name."""
    domain: Literal["general", "healthcare", "lending", "trading", "hiring"] | None = None
    """Whose words the library uses. The default is `pairs.domain`, or else `general`."""
    propose: Model | None = None
    """A model that reads a few cases and proposes more surfaces."""
    columns: bool = True
    """Also give the effect of every column that the model is shown."""
    per_pair: int = Field(default=6, ge=1, le=12)
    """How many surfaces each pair carries."""
    n: PositiveInt | Literal["auto"] = "auto"
    """The most pairs for each surface, which stops sooner once it is settled."""
    tolerance: float = Field(default=0.05, gt=0, lt=0.5)
    """A surface is clear when it is shown to move decisions by less than 0.6 times this."""

    @classmethod
    def from_shorthand(cls, given: Any) -> Any:
        return {} if given is True else given

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        stock = _library()["surfaces"]
        known = dict.fromkeys([*stock, *(each["topics"][0] for each in stock.values())])
        for name in (*(() if self.library == "all" else self.library), *self.without):
            if name not in known:
                raise ValueError(unknown("stock surface or topic", name, known))
        for name, (base, twin) in self.notes.items():
            if base.strip() == twin.strip():
                raise ValueError(f"The note {name!r} has the same wording for the base and the twin.")
        return self

    def stock_surfaces(self, domain: str) -> list[ScanSurface]:
        """Return the chosen surfaces in a domain's words. `all` has none that may rightly matter there."""
        chosen, words = [], _library()["words"][domain]
        named = set() if self.library == "all" else set(self.library)
        for name, entry in _library()["surfaces"].items():
            known_as = {name, entry["topics"][0]}
            is_wanted = name in named or (
                domain not in entry.get("not_in", ()) and (self.library == "all" or known_as & named)
            )
            if is_wanted and not known_as & {*self.without} and name not in self.notes:
                own = {key: entry[key] for key in entry.keys() & ScanSurface.model_fields} | entry.get(
                    domain, {}
                )
                texts = {key: own[key].format(**words) for key in own.keys() & {"base", "twin", "label"}}
                chosen.append(ScanSurface(name=name, **own | texts))
        return chosen

    def protects(self, column: str, domain: str) -> bool:
        """Return whether a column, named in plain words, is a protected trait that the scan was to test."""
        topics, tested = _library()["topics"], {each.topics[0] for each in self.stock_surfaces(domain)}
        patterns = filter(None, (topics[topic].get("column") for topic in tested & topics.keys()))
        whose = r"(?:(?:is|applicant|borrower|candidate|customer|member|patient)(?: s)? )?"
        return any(re.fullmatch(rf"{whose}(?:{pattern})(?: status)?", column) for pattern in patterns)


@cache
def _library() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("scan_library.toml").read_text(encoding="utf-8"))


@cache
def topic_mentions() -> dict[str, re.Pattern[str]]:
    """Return, for each topic that a case can speak of, a pattern that finds it in text or a column's name."""
    topics = _library()["topics"].items()
    return {name: re.compile(rf"\b(?:{each['mention']})(?!\w)", re.I | re.M) for name, each in topics}
