"""Which columns of the cases table an audit keeps. The others never reach the evidence store."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl
from jinja2 import nodes

from samefacts.audit.case_names import identifier_column
from samefacts.audit.deployment import Deployment
from samefacts.audit.loading.checks import conditions, templates
from samefacts.audit.rules.language import path_of
from samefacts.audit.rules.sandbox import ENVIRONMENT


def without_unused_columns(deployment: Deployment, named: Collection[str]) -> Deployment:
    """Keep the columns that settings, templates and rules name, and the cases' identifier.

    All are kept where a model or a template may read any, and for a log, whose columns stand in for prompts.
    """
    audit, cases = deployment.audit, deployment.cases
    deciders = (*audit.models, *(stage.model for stage in audit.task.stages if stage.model))
    sources = [text for _, text in templates(audit)] + [f"{{{{ {text} }}}}" for _, text in conditions(audit)]
    reads_any = any(model.abilities.sees_whole_case for model in deciders) or any(map(_reads_any, sources))
    if audit.recorded or reads_any or audit.task.runs_code:
        return deployment
    used = {*named, *deployment.prompts.shown, identifier_column(audit, cases)}
    kept = cases[[name for name in cases.columns if name in used]]
    # A table with no columns would lose its number of rows.
    return replace(deployment, cases=kept if kept.width else pl.select(row=pl.int_range(1, cases.height + 1)))


def _reads_any(source: str) -> bool:
    """Return whether a template uses `case` other than to look up a name that it spells out."""
    tree = ENVIRONMENT.parse(source)
    paths = filter(None, map(path_of, tree.find_all((nodes.Getattr, nodes.Getitem))))
    uses = sum(node.name == "case" for node in tree.find_all(nodes.Name))
    return uses > sum(owner == "case" for owner, _ in paths)
