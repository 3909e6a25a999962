"""Rewriting an audit as a smaller one that has a single cell, and sends that cell's very prompts."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import polars as pl

from samefacts.audit.deployment import Deployment
from samefacts.audit.loading.checks import named_columns
from samefacts.audit.schema.audit import Audit
from samefacts.audit.schema.pairs import Level
from samefacts.audit.schema.section import unknown
from samefacts.comparisons.arms import WordingKind, told
from samefacts.comparisons.cells import Cell, section_of
from samefacts.comparisons.rewriting import writer_question
from samefacts.errors import SamefactsError
from samefacts.runner.run import Run
from samefacts.store.records import Arm

CellSettings = dict[str, Any]
_BASE = Arm("pairs", "")


@dataclass(frozen=True)
class Narrowed:
    """An audit with no models. `origins` gives each of its cases' rows in the whole audit."""

    audit: Audit
    cases: pl.DataFrame
    origins: list[int]


def narrow(run: Run, cell: Cell, extra_columns: Collection[str] = ()) -> Narrowed:
    """Return the cell's audit. What depended on other cells, rows or models is written out in it."""
    whole, section = run.deployment, section_of(run.deployment)
    origins = _in_same_order(whole, cell)
    surface, written = _surface(run, cell, origins)
    written |= {
        name: _values(whole, name, origins, _BASE) for name in section.surfaces if name != cell.surface
    }
    pairs = {
        "rules": {cell.rule: _rule(whole, cell, {*written, *whole.hidden})},
        "surfaces": {cell.surface: surface},
        "pressures": _wordings(whole, "pressure", cell.pressure),
        "interventions": _wordings(whole, "intervention", cell.intervention),
        **section.model_dump(include={"domain", "n", "tolerance", "reason_field"}),
    }
    settings = whole.audit.model_dump(include={"name", "seed", "alpha", "cluster"})
    audit = Audit.model_validate(settings | {"task": _task(whole, cell), "pairs": pairs})
    table = whole.cases[origins].with_columns(pl.Series(name, values) for name, values in written.items())
    return Narrowed(audit, _needed_columns(audit, table, extra_columns), origins)


def _in_same_order(whole: Deployment, cell: Cell) -> list[int]:
    """Lay the cases out so that the seeded order of the smaller table meets them as they were asked."""
    order = Deployment(whole.audit, whole.cases[list(cell.draw.cases)]).order
    return [case for _, case in sorted(zip(order, cell.draw.cases, strict=True))]


def _values(whole: Deployment, surface: str, cases: list[int], arm: Arm) -> list[Any]:
    return [whole.values(case, arm)[surface] for case in cases]


def _surface(run: Run, cell: Cell, cases: list[int]) -> tuple[CellSettings, dict[str, list[Any]]]:
    """Return the surface with its one twin, and the columns that replace pool draws and a writer model."""
    whole = run.deployment
    surface = section_of(whole).surfaces[cell.surface]
    twin = next(level for level in surface.twins if level.name == cell.twin)
    levels, columns = [], {}
    for level, arm in ((surface.base, _BASE), (twin, cell.twin_arm)):
        if level.rewrite or level.name in surface.pool:
            column = f"{cell.surface} ({level.name})"
            columns[column] = (
                [_rewritten(run, cell, level, case) for case in cases]
                if level.rewrite
                else _values(whole, cell.surface, cases, arm)
            )
            level = Level(name=level.name, column=column)
        levels.append(level)
    text = {level.name: surface.text[level.name] for level in levels if level.name in surface.text}
    narrowed = {"base": levels[0], "twins": levels[1:], "text": text, "about": surface.about}
    return narrowed | {"new": True}, columns  # the bundle's few cases may lack a level


def _rewritten(run: Run, cell: Cell, twin: Level, case: int) -> str:
    fields = run.arm(writer_question(run.deployment, cell.surface, twin, case).arm)[case].fields
    return str((fields or {})["rewritten"]).strip()


def _has_other_texts(whole: Deployment, cell: Cell) -> bool:
    others = (rule for name, rule in section_of(whole).rules.items() if name != cell.rule)
    return not whole.audit.task.verbatim and any(rule.text for rule in others)


def _rule(whole: Deployment, cell: Cell, unavailable: set[str]) -> CellSettings:
    rule, when = section_of(whole).rules[cell.rule].model_dump(), whole.rules[cell.rule].when
    if _has_other_texts(whole, cell):
        del rule["text"]
    # Every case of the bundle is covered, so a `when` that cannot be kept loses nothing.
    if when and when.parts_of("case") & unavailable:
        del rule["when"]
    return rule


def _task(whole: Deployment, cell: Cell) -> CellSettings:
    task = whole.audit.task.model_dump(exclude={"stages": {"__all__": {"model"}}})
    if _has_other_texts(whole, cell):
        # A rule that stayed would be a cell of its own, so all of their text joins the system prompt.
        parts = whole.prompts.frame(_BASE).system_parts
        task["system"] = "\n\n".join(part.text for part in parts if part.added in (None, "rules"))
    if task["case"] is None:
        lens = whole.audit.lens
        names = dict.fromkeys([*(lens.shown if lens else ()), *section_of(whole).surfaces])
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
    [judge] = deployment.rules.values()
    needed = {
        *extra,
        *deployment.prompts.shown,
        *(name for key, name in named_columns(audit) if key != ("cluster",)),
        *(name for code in (judge.when, judge.test) if code for name in code.parts_of("case")),
    }
    if audit.cluster and audit.cluster not in needed:
        # Only who belongs together matters, not who they are.
        table = table.with_columns(pl.Series(audit.cluster, deployment.clusters))
    return table.select(name for name in table.columns if name in needed or name == audit.cluster)
