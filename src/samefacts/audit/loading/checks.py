"""Faults that the schema cannot see: names, templates and rules set against the cases."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import Path

import polars as pl

from samefacts.audit.bodies import PROMPT_NAMES
from samefacts.audit.episodes import ARGUMENTS, PRESSURE
from samefacts.audit.loading.rule_checks import condition_faults
from samefacts.audit.logs import recorded_part
from samefacts.audit.replies import READER_INPUTS
from samefacts.audit.rules.conditions import Condition
from samefacts.audit.rules.language import Expression, LanguageError, Template
from samefacts.audit.schema.audit import Audit, Key
from samefacts.audit.schema.score import SCORE
from samefacts.audit.schema.section import unknown
from samefacts.audit.schema.task import TextFile
from samefacts.errors import Problem
from samefacts.models import registry
from samefacts.models.bodies import leaves

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def templates(audit: Audit) -> Iterator[tuple[Key, str]]:
    if isinstance(audit.task.case, str):
        yield ("task", "case"), audit.task.case
    yield from (
        (("task", "stages", index, "template"), each.template) for index, each in enumerate(audit.task.stages)
    )
    for name, tool in audit.task.tools.items():
        yield from [] if tool.function else [(("task", "tools", name, "returns"), tool.returns)]
    yield from ((("task", "turns", index), turn) for index, turn in enumerate(audit.task.turns))
    for name, surface in audit.pairs.surfaces.items() if audit.pairs else ():
        for level, text in surface.text.items():
            yield ("pairs", "surfaces", name, "text", level), text
    for index, model in enumerate(audit.models):
        yield from (
            (("models", index, "body", *at), text) for at, text in leaves(model.body) if isinstance(text, str)
        )


def conditions(audit: Audit) -> Iterator[tuple[Key, str]]:
    for name, rule in audit.pairs.rules.items() if audit.pairs else ():
        for setting in ("when", "require", "compare"):
            if source := getattr(rule, setting):
                yield ("pairs", "rules", name, setting), source


def named_columns(audit: Audit) -> Iterator[tuple[Key, str]]:
    """Yield the columns that settings name outright."""
    if lens := audit.lens:
        places: dict[str, Key] = {cue: ("cues", index) for index, cue in enumerate(lens.cues)}
        places[lens.outcome.column] = ("outcome", "column")
        yield from ((("lens", *places.get(name, ())), name) for name in lens.columns)
    for index, group in enumerate(audit.groups):
        yield from ((("groups", index), name) for name in group.columns)
    if audit.task.slate:
        yield from ((("task", "slate", "within"), name) for name in audit.task.slate.within)
    for setting in ("cues", "protected") if audit.probe and not audit.lens else ():
        yield from ((("probe", setting), name) for name in getattr(audit.probe, setting))
    yield from ((("rates",), name) for name in (audit.rates.columns if audit.rates else ()))
    if audit.cluster:
        yield ("cluster",), audit.cluster
    for name, surface in audit.pairs.surfaces.items() if audit.pairs else ():
        yield from ((("pairs", "surfaces", name), level.column) for level in surface.levels if level.column)
    for index, model in enumerate(() if audit.recorded else audit.models):
        if model.is_recorded:
            yield ("models", index), model.name
            # Rules and scoring rates read the other parts of a reply from the columns of their names.
            wanted = (
                audit.task.fields
                if audit.pairs
                else [SCORE] * bool(audit.task.score and audit.measures_rates)
            )
            yield from ((("task",), name) for name in wanted if name != recorded_part(audit.task))


def nested_problems(audit: Audit, cases: pl.DataFrame) -> Iterator[Problem]:
    """Refuse a column of lists or maps wherever a setting needs a single value for each case."""
    task, reasons = audit.task, audit.lens and audit.lens.reasons
    for key, name in named_columns(audit):
        is_field = key == ("task",) or (key[0] == "models" and not (task.decisions or task.score))
        is_text = key[0] == "pairs" or (reasons and name in reasons.columns.values())
        is_shared = key == ("task", "slate", "within")  # a slate's candidates may share a whole list
        if name in cases and cases[name].dtype.is_nested() and not (is_field or is_text or is_shared):
            yield Problem(f"{name!r} holds lists or maps. This needs a single value for each case.", key)


@lru_cache(256)
def _compile(kind: type[Template | Expression], source: str) -> Template | Expression:
    return kind(source)


def compile_all(audit: Audit) -> tuple[dict[Key, Template | Expression], list[Problem]]:
    """Return every template and expression that compiles, by its place, and the faults of the rest."""
    readers = ((("task", "reply", name), source) for name, source in audit.task.reply.items())
    compiled: dict[Key, Template | Expression] = {}
    problems = []
    for kind, sources in (
        (Template, templates(audit)),
        (Condition, conditions(audit)),
        (Expression, readers),
    ):
        for key, source in sources:
            try:
                compiled[key] = _compile(kind, source)
            except LanguageError as error:
                hint = " Write it without `{{ }}`." if kind is not Template and "{{" in source else ""
                problems.append(Problem(f"This cannot be read: {error}.{hint}", key))
    return compiled, problems


def model_problems(audit: Audit, folder: Path) -> Iterator[Problem]:
    for key, model in audit.every_model():
        is_audited = key[0] == "models"
        found = registry.check(
            model,
            folder,
            verbatim=audit.task.verbatim and is_audited,
            tools=bool(audit.task.tools) and is_audited,
        )
        yield from (Problem(problem.message, (*key, *problem.key)) for problem in found)
        if model.is_recorded and key[0] != "models":
            yield Problem("This needs a model that can be asked, not recorded decisions.", key)
        elif model.is_recorded and audit.pairs and audit.pairs.surfaces and not audit.recorded:
            yield Problem("A column of decisions has no twins. For pairs, use a `recorded` section.", key)
        elif model.is_recorded and audit.pairs and not all(each.is_recorded for each in audit.models):
            yield Problem("Rules judge either columns of decisions or live models. Audit them apart.", key)
        elif not model.is_recorded and key[0] == "models" and audit.recorded:
            yield Problem("With a `recorded` section the models come from the log. Remove this one.", key)


def name_problems(
    audit: Audit, columns: Collection[str], compiled: dict[Key, Template | Expression]
) -> Iterator[Problem]:
    for key, name in named_columns(audit):
        if name not in columns:
            yield Problem(unknown("column", name, columns), key)
        elif key[0] == "pairs" and audit.lens and name in audit.lens.hidden:
            yield Problem(f"{name!r} holds a past decision, so it must never be shown to the model.", key)
    for key, code in compiled.items():
        if isinstance(code, Template):
            messages = _template_faults(audit, columns, code, key)
        elif key[0] == "task":
            messages = (unknown("name", name, READER_INPUTS) for name in code.names - {*READER_INPUTS})
        else:
            messages = condition_faults(audit, columns, code, setting=str(key[-1]))
        yield from (Problem(message, key) for message in sorted(messages))
    in_bodies = {name for key, code in compiled.items() if key[0] == "models" for name in code.names}
    needs_case = audit.services != audit.models or not audit.models or "prompt" in in_bodies - {*columns}
    is_read = audit.recorded or (audit.models and all(model.is_recorded for model in audit.models))
    if needs_case and audit.task.case is None and audit.lens is None and not is_read:
        example = ", ".join(f"{name} {{{{ {name} }}}}" for name in list(columns)[:2])
        yield Problem(f'Say what the model sees of each case, such as `case: "{example}"`.', ("task",))
    yield from _stage_problems(audit, columns, compiled)
    variables = {*columns, *(audit.pairs.surfaces if audit.pairs else ())}
    if not audit.task.verbatim and variables & {*_PLACEHOLDER.findall(str(audit.task.system))}:
        message = "The system prompt is never a template. Move what varies by case to `task.case`."
        yield Problem(message, ("task", "system"))
    if audit.lens and not (audit.task.decisions or audit.task.score):
        yield Problem("The lens needs `decisions`, best first, or a `score`.", ("task",))


def _stage_problems(
    audit: Audit, columns: Collection[str], compiled: dict[Key, Template | Expression]
) -> Iterator[Problem]:
    read = {name for code in compiled.values() if isinstance(code, Template) for name in code.variables}
    for index, name in enumerate(audit.task.stage_names):
        if name in ("case", *columns, *(audit.pairs.surfaces if audit.pairs else ())):
            yield Problem(f"{name!r} already names a column or surface.", ("task", "stages", index))
        elif name not in read and not isinstance(audit.task.case, TextFile):  # a file that could not be read
            yield Problem(
                f"No later template reads this stage. Use {{{{ {name} }}}}.", ("task", "stages", index)
            )
        elif audit.recorded:
            yield Problem("Stages need a model to ask, not a log.", ("task", "stages", index))


def _template_faults(audit: Audit, columns: Collection[str], template: Template, key: Key) -> Iterator[str]:
    surfaces = audit.pairs.surfaces if audit.pairs and key[0] != "pairs" else ()
    stages = audit.task.stage_names if key[0] != "pairs" else []
    earlier = stages[: int(key[2])] if key[1] == "stages" else stages
    known = [*columns, *surfaces, *earlier, *audit.derived, *(PROMPT_NAMES if key[0] == "models" else ())]
    known += {"tools": [ARGUMENTS, PRESSURE], "turns": [PRESSURE]}.get(str(key[1]), [])
    if key[1] == "tools":
        own = audit.task.tools[str(key[2])].kinds
        yield from (unknown("argument", name, own) for name in template.parts_of(ARGUMENTS) - {*own, "get"})
    recorded = [model.name for model in audit.models if model.is_recorded]
    for name in template.variables:
        if name in (*(audit.lens.hidden if audit.lens else ()), *recorded):
            yield f"{name!r} holds a past decision, so it must never be shown to the model."
        elif name not in known:
            yield unknown("column or surface", name, known)
