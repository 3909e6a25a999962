"""One rule of the `pairs` section."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from samefacts.audit.schema.section import Name, OneOrMore, Section
from samefacts.audit.schema.task import Word


class Rule(Section):
    text: str | None = None
    """The rule as the model reads it, in the system prompt."""
    source: str | None = None
    """Where the rule comes from, for the report and the `remind` intervention."""
    quote: Name | None = Field(default=None, exclude_if=lambda quote: quote is None)
    """The words of the system prompt that the rule tests. They must be there, and nothing is added."""
    drafted_by: Name | None = Field(default=None, exclude_if=lambda model: model is None)
    """The model that wrote the rule. Remove this once you have confirmed the rule."""
    when: Name | None = None
    """Which cases the rule covers, as an expression over `case`. The default is all of them."""
    require: Name | None = None
    """What each reply must satisfy, as an expression over `reply` and `case`."""
    compare: Name | None = None
    """What each pair must satisfy, as an expression over `base`, `twin` and `case`."""
    applies_to: Annotated[tuple[Word, ...], OneOrMore] = ()
    """The decisions that the rule judges. The default is all of them."""
    tolerance: Annotated[float, Field(ge=0, lt=0.5)] | None = None
    """The rule's own tolerance, in place of the section's. With 0, one failure is a violation."""
    direction: Literal["both", "against_twin"] = "both"
    """Whether an effect either way is a violation, or only one that harms the twin."""
    made_cases: Literal["beside", "instead"] | None = Field(default=None, exclude_if=lambda use: use is None)
    """Also judge cases made at the rule's thresholds: `beside` the real ones, or `instead` of too few."""

    @property
    def is_built_in(self) -> bool:
        """Whether this is `same_treatment`, which has no expression of its own."""
        return self.require is None and self.compare is None

    @model_validator(mode="after")
    def _one_test(self) -> Self:
        if self.require and self.compare:
            raise ValueError("Give either `require` (judged on each reply) or `compare` (on each pair).")
        if self.applies_to and self.is_built_in:
            raise ValueError("`applies_to` needs a `require` or a `compare` to apply.")
        if self.made_cases and self.require is None:
            raise ValueError("`made_cases` needs a rule with `require`.")
        return self
