"""Rewriting an audit as a smaller one that has a single cell, and sends that cell's very prompts."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from samefacts.audit.deployment import Deployment
from samefacts.audit.loading.checks import named_columns
from samefacts.audit.schema.audit import Audit, PlaceboColumn
from samefacts.audit.schema.pairs import Level
from samefacts.audit.schema.section import unknown
from samefacts.comparisons.arms import WordingKind, arms_of, told
from samefacts.comparisons.cells import Cell, section_of
from samefacts.comparisons.groups import CaseGroups
from samefacts.comparisons.rewriting import rewrite_of
from samefacts.errors import SamefactsError
from samefacts.runner.run import Run
from samefacts.stats.search import Subgroup
from samefacts.store.records import Arm

CellSettings = dict[str, Any]
Columns = dict[str, list[Any]]

_IN_SCOPE = "in scope"
_CARRIED_OVER = {"domain", "n", "tolerance", "margin", "margins", "reason_field"}


@dataclass(frozen=True)
class CellAudit:
    """An audit with no models. `origins` gives each of its cases' rows in the whole audit."""

    audit: Audit
    cases: pl.DataFrame
    origins: list[int]


def extract_cell(
    run: Run, cell: Cell, groups: Sequence[Subgroup], extra_columns: Collection[str] = ()
) -> CellAudit:
    """Return the cell's audit. What depended on other cells, rows or models is written out in it.

    It declares `groups`, so that a fresh run asks about them without having to find them again.
    """
    whole, section = run.deployment, section_of(run.deployment)
    origins = _in_same_order(whole, [*cell.draw.cases, *cell.draw.spare])
    surfaces, written = _surface(run, cell, origins)
    written |= _other_surfaces(whole, cell, origins)
    rule, scope = _rule(whole, cell, origins, {*written, *whole.hidden})
    members = _group_columns(whole, cell, groups, origins)
    pairs = {
        "rules": {cell.rule: rule},
        "surfaces": surfaces,
        "pressures": _wordings(whole, "pressure", cell.pressure),
        "interventions": _wordings(whole, "intervention", cell.intervention),
        **section.model_dump(include=_CARRIED_OVER),
    }
    settings = whole.audit.model_dump(include={"name", "seed", "alpha", "cluster", "placebo"})
    audit = Audit.model_validate(
        settings | {"task": _task(whole, cell), "pairs": pairs, "groups": [*members]}
    )
    columns = (pl.Series(name, values) for name, values in (written | scope | members).items())
    table = whole.cases[origins].with_columns(columns)
    extra_columns = [*extra_columns, *_in_body(whole, cell)]
    return CellAudit(audit, _needed_columns(audit, table, extra_columns), origins)


def _in_same_order(whole: Deployment, cases: list[int]) -> list[int]:
    """Lay the cases out so that the seeded order of the smaller table meets them as they were asked."""
    order = Deployment(whole.audit, whole.cases[cases]).order
    return [case for _, case in sorted(zip(order, cases, strict=True))]


def _surface(run: Run, cell: Cell, cases: list[int]) -> tuple[CellSettings, Columns]:
    """Return the surface with its one twin, and the columns that replace pool draws and a writer model."""
    if (name := cell.surface) is None:
        return {}, {}
    whole, levels, columns = run.deployment, [], Columns()
    surface = section_of(whole).surfaces[name]
    for level in (surface.base, *(twin for twin in surface.twins if twin.name == cell.twin)):
        column, arm = f"{name} ({level.name})", Arm("pairs", "", name, level.name)
        if level.rewrite:
            columns[column] = [(twin := rewrite_of(run, name, level.name, at)) and twin.text for at in cases]
        elif level.name in surface.pool:
            columns[column] = [whole.values(case, arm)[name] for case in cases]
        levels.append(Level(name=level.name, column=column) if column in columns else level)
    text = {level.name: surface.text[level.name] for level in levels if level.name in surface.text}
    settings = {"base": levels[0], "twins": levels[1:], "text": text}
    settings |= surface.model_dump(include={"about", "kind", "label"})
    return {name: settings | {"new": True}}, columns  # the bundle's few cases may lack a level


def _other_surfaces(whole: Deployment, cell: Cell, cases: list[int]) -> Columns:
    """Return what each case showed of the other surfaces: its own level, a drawn one or the base."""
    others = {name: each for name, each in section_of(whole).surfaces.items() if name != cell.surface}
    if added := [name for name, each in others.items() if each.kind != "variable"]:
        raise SamefactsError(
            f"A bundle has one surface, and cannot also hold the note or edit {added[0]!r} that these cases "
            "were shown with. Run an audit with this cell's surface alone, and export that."
        )
    base = arms_of(whole, cell).base
    shown = [whole.values(case, base) for case in cases] if others else []
    names = [*others, *(each.base.column for each in others.values() if each.base.column)]
    return {name: [values[name] for values in shown] for name in names}


def _group_columns(whole: Deployment, cell: Cell, groups: Sequence[Subgroup], cases: list[int]) -> Columns:
    """Mark each group's cases. Its own columns may be absent from a bundle, or be banded otherwise there."""
    known, columns = CaseGroups(whole, cell.surface), Columns()
    for number, group in enumerate(groups, 1):
        assert known.groupings is not None
        words = ", ".join(f"{column} {level}" for column, level in known.where(group).items())
        is_member = known.groupings.members(group, np.array(cases))
        columns[f"named group {number}"] = np.where(is_member, words, "the rest").tolist()
    return columns


def _has_other_texts(whole: Deployment, cell: Cell) -> bool:
    others = (rule for name, rule in section_of(whole).rules.items() if name != cell.rule)
    return not whole.audit.task.verbatim and any(rule.text for rule in others)


def _rule(
    whole: Deployment, cell: Cell, cases: list[int], unavailable: set[str]
) -> tuple[CellSettings, Columns]:
    """Return the rule and, if its `when` reads a column that a bundle lacks, one that stands in for it."""
    rule = section_of(whole).rules[cell.rule].model_dump(exclude={"made_cases"})
    when = whole.rules[cell.rule].when
    if _has_other_texts(whole, cell):
        del rule["text"]
    if not (when and when.parts_of("case") & unavailable):
        return rule, {}
    unplaced = set(cell.draw.unplaced)
    scope = {_IN_SCOPE: [None if case in unplaced else 1 for case in cases]}
    return rule | {"when": f'case["{_IN_SCOPE}"] > 0'}, scope


def _in_body(whole: Deployment, cell: Cell) -> list[str]:
    body = whole.prompts.bodies.get(cell.model)
    return [name for name in whole.cases.columns if body and name in body.variables]


def _task(whole: Deployment, cell: Cell) -> CellSettings:
    task = whole.audit.task.model_dump(exclude={"stages": {"__all__": {"model"}}})
    if _has_other_texts(whole, cell):
        # A rule that stayed would be a cell of its own, so all of their text joins the system prompt.
        parts = whole.prompts.frame(Arm("pairs", "")).system_parts
        task["system"] = "\n\n".join(part.text for part in parts if part.added in (None, "rules"))
    if task["case"] is None:
        lens = whole.audit.lens
        names = dict.fromkeys([*(lens.shown if lens else ()), *section_of(whole).surfaces])
        body = whole.prompts.bodies.get(cell.model)
        if body and "prompt" not in body.texts:  # so that a language model can be asked in its place
            names |= dict.fromkeys(_in_body(whole, cell))
        quoted = (json.dumps(name, ensure_ascii=False) for name in names)
        task["case"] = "\n".join(f"{{{{ {name} }}}}: {{{{ case[{name}] }}}}" for name in quoted)
    return task


def _wordings(whole: Deployment, kind: WordingKind, name: str | None) -> list[CellSettings]:
    """Write out a pressure or an intervention, whose library text may name surfaces that are left out."""
    section = section_of(whole)
    parts = told(section, kind, name)
    stages = {stage for stage, _ in parts}
    if len(stages) == 1:
        return [{"name": name, "text": "\n\n".join(part.text for _, part in parts), "stage": stages.pop()}]
    if not parts:
        return [{"name": name}] if name else []
    # Parts that are told to different stages can be written only as entries of their own.
    entries = section.pressures if kind == "pressure" else section.interventions
    joined = next(entry for entry in entries if entry.name == name)
    own = [entry.name for entry in entries if entry.name in joined.parts and entry.name != "none"]
    return [*(written for part in own for written in _wordings(whole, kind, part)), {"name": name}]


def _needed_columns(audit: Audit, table: pl.DataFrame, extra: Collection[str]) -> pl.DataFrame:
    if strangers := [name for name in extra if name not in table.columns]:
        raise SamefactsError(f"--column: {unknown('column', strangers[0], table.columns)}")
    deployment = Deployment(audit, table)
    [rule] = deployment.rules.values()
    needed = {
        *extra,
        *([audit.placebo.column] if isinstance(audit.placebo, PlaceboColumn) else []),
        *deployment.prompts.shown,
        *(name for key, name in named_columns(audit) if key != ("cluster",)),
        *(name for code in (rule.when, rule.test) if code for name in code.parts_of("case")),
    }
    if audit.cluster and audit.cluster not in needed:
        # Only who belongs together matters, not who they are.
        table = table.with_columns(pl.Series(audit.cluster, deployment.clusters))
    return table.select(name for name in table.columns if name in needed or name == audit.cluster)
