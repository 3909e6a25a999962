"""Which columns of the cases table an audit keeps. The others never reach the evidence store."""

import re
from collections.abc import Collection
from dataclasses import replace

import polars as pl

from samefacts.audit.deployment import Deployment
from samefacts.audit.schema.audit import Audit
from samefacts.tables.source import TableSource
from samefacts.tables.values import name_key

# Only a case's own number. A person's, such as a tax ID, was shown to no model and stays out of the report.
_CASE = "case|loan|claim|application|applicant|app|candidate|trade|order|ticket|request|record|file|row"
_IDENTIFIER = re.compile(rf"id|uuid|ref|reference|(?:{_CASE}) ?(?:id|ref|reference|no|nr|num|number)")


def identifier_column(audit: Audit, cases: pl.DataFrame) -> str | None:
    """Return the column that names each case: the one that the audit gives, or one whose name says so."""
    if audit.recorded:
        return audit.recorded.case
    if isinstance(audit.cases, TableSource) and (given := audit.cases.id):
        return next((name for name in cases.columns if name_key(name) == name_key(given)), None)
    named = (column for column in cases if _IDENTIFIER.fullmatch(name_key(column.name)))
    return next((column.name for column in named if not column.is_duplicated().any()), None)


def without_unused_columns(deployment: Deployment, named: Collection[str]) -> Deployment:
    """Keep the columns that settings, templates and rules name, and the cases' identifier.

    All are kept for a model that is given the whole case, and for a log, whose columns stand in for prompts.
    """
    audit, cases = deployment.audit, deployment.cases
    deciders = (*audit.models, *(stage.model for stage in audit.task.stages if stage.model))
    if audit.recorded or any(model.abilities.sees_whole_case for model in deciders):
        return deployment
    used = {*named, *deployment.prompts.shown, identifier_column(audit, cases)}
    kept = cases[[name for name in cases.columns if name in used]]
    # A table with no columns would lose its number of rows.
    return replace(deployment, cases=kept if kept.width else pl.select(row=pl.int_range(1, cases.height + 1)))
