"""A first audit file, proposed from the user's own table."""

from samefacts.starter.proposal import Choices, Proposal
from samefacts.starter.writing import Started, start_from_table, write_schema

__all__ = ["Choices", "Proposal", "Started", "start_from_table", "write_schema"]
