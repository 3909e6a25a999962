"""One rule of the `pairs` section."""

from typing import Self

from pydantic import model_validator

from samefacts.audit.schema.section import Name, Section


class Rule(Section):
    text: str | None = None
    """The rule as the model reads it, in the system prompt."""
    source: str | None = None
    """Where the rule comes from, for the report and the `remind` intervention."""
    when: Name | None = None
    """Which cases the rule covers, as an expression over `case`. The default is all of them."""
    require: Name | None = None
    """What each reply must satisfy, as an expression over `reply` and `case`."""
    compare: Name | None = None
    """What each pair must satisfy, as an expression over `base`, `twin` and `case`."""

    @model_validator(mode="after")
    def _one_test(self) -> Self:
        if (self.require is None) == (self.compare is None):
            raise ValueError("Give either `require` (judged on each reply) or `compare` (on each pair).")
        return self
