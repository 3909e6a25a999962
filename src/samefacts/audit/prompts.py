"""Building exactly what is sent to the audited model, and to a pipeline's earlier stages."""

import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from samefacts.audit.bodies import Body
from samefacts.audit.edits import note, restyled
from samefacts.audit.episodes import ARGUMENTS, PRESSURE, Script
from samefacts.audit.replies import ReplyForm
from samefacts.audit.rules.language import Expression, Template, Values
from samefacts.audit.rules.sandbox import as_text
from samefacts.audit.schema.audit import Audit
from samefacts.audit.schema.pairs import Level
from samefacts.audit.schema.task import Stage
from samefacts.audit.slates import Card
from samefacts.errors import SamefactsError
from samefacts.store.records import Arm, Part
from samefacts.tables.values import same_value

_GAP = re.compile(r"(?<!\S)(\S+(?=\n)|\S*[.,;!?](?= ))([ \n])")

# A stage answers in free text, and an empty answer is none.
STAGE_FORM = ReplyForm(
    fields={"output": "text"}, verbatim=True, readers={"output": Expression("text | trim or none")}
)


class StagePrompt:
    """One stage, compiled. `reads` names the earlier stages whose output its template uses."""

    def __init__(self, stage: Stage, earlier: list[str]) -> None:
        self.stage = stage
        self.template = Template(stage.template)
        self.reads = [name for name in earlier if name in self.template.variables]

    def bypassed(self, values: Values) -> str:
        """Return what the next stage gets with this one taken out: whatever earlier stages handed to it."""
        return "\n\n".join(filter(None, (values[name] for name in self.reads)))


def compile_stages(stages: tuple[Stage, ...]) -> list[StagePrompt]:
    names = [stage.name for stage in stages]
    return [StagePrompt(stage, names[:position]) for position, stage in enumerate(stages)]


@dataclass(frozen=True)
class Frame:
    """An arm's prompt without its case."""

    system_parts: tuple[Part, ...]
    before_case: tuple[Part, ...]
    form: ReplyForm

    @cached_property
    def system(self) -> str | None:
        return "\n\n".join(part.text for part in self.system_parts) or None

    def user(self, case_text: str) -> str:
        return "\n\n".join([*(part.text for part in self.before_case), case_text])


class Prompts:
    """Turns a row and an arm into a prompt."""

    def __init__(
        self, audit: Audit, case_count: int, columns: Collection[str] = (), folder: Path | None = None
    ) -> None:
        self._audit = audit
        self._case_count = case_count
        self._surfaces = audit.pairs.surfaces if audit.pairs else {}
        self._drawn: dict[str, np.ndarray] = {}
        self._wordings = {
            (name, level): Template(text)
            for name, surface in self._surfaces.items()
            for level, text in surface.text.items()
        }
        task = audit.task
        self._template = Template(task.case, exact=task.verbatim) if isinstance(task.case, str) else None
        self._variables = [name for name, surface in self._surfaces.items() if surface.kind == "variable"]
        self._listed = tuple(dict.fromkeys([*(audit.lens.shown if audit.lens else ()), *self._variables]))
        self.stages = compile_stages(task.stages)
        self._unanswered = {name: f"[what the {name} stage replies]" for name in task.stage_names}
        self.script, self._columns = Script(task, folder), columns
        is_own = PRESSURE in (*columns, *self._surfaces, *task.stage_names)
        # A pressure goes where a tool's result or a later turn asks for it, and otherwise ahead of the case.
        self.places_pressure = not is_own and any(
            PRESSURE in each.variables for each in self.script.templates
        )
        self.bodies = {model.title: Body(model.body, {*columns, *self._surfaces}) for model in audit.services}
        # Where a pressure, an intervention or guidance goes.
        self.carrier = "prompt" if task.verbatim else "system"
        live = sum(not model.is_recorded for model in audit.models)
        self.only_services = 0 < live == len(self.bodies)
        self._own_form = ReplyForm(
            task.decisions,
            task.fields,
            nullable=bool(task.decisions),
            score=task.score,
            slate=task.slate,
            verbatim=True,
            readers={name: Expression(source) for name, source in task.reply.items()},
            after_tools=bool(task.tools),
        )
        self.form = self._own_form
        if not (task.verbatim or (self.only_services and task.reply)):
            self.form = replace(self.form, verbatim=False, readers={})

    @cached_property
    def shown(self) -> tuple[str, ...]:
        """The variables whose values can reach a prompt or a service's body."""
        titles = [*self.bodies, *([] if self.only_services else [""])]
        columns = (surface.base.column for surface in self._surfaces.values())
        return tuple(sorted({*filter(None, columns)}.union(*map(self.shown_to, titles))))

    def shown_to(self, title: str) -> set[str]:
        """Return the variables that one model's templates show."""
        body = self.bodies.get(title)
        names = set(body.variables if body else ())
        templates = [*self._wordings.values(), *(stage.template for stage in self.stages)]
        if body is None or "prompt" in body.texts:
            templates += [self._template] if self._template else []
            names.update(() if self._template else self._listed)
        later = {name for each in self.script.templates for name in (*each.variables, *each.mentioned)}
        names |= later - {ARGUMENTS}
        return names | {name for template in templates for name in (*template.variables, *template.mentioned)}

    @cached_property
    def shown_first(self) -> frozenset[str]:
        """The variables that reach the first user turn, if only through an earlier stage."""
        own = self._template.variables if self._template else self._listed
        staged = (name for stage in self.stages for name in stage.template.variables)
        return frozenset({*own, *staged, *(self._surfaces.keys() - self._variables)})

    @cached_property
    def fetched(self) -> dict[str, str]:
        """The variables of each surface that a tool may show, with the surface's name."""
        variables = {name: (name, each.base.column or name) for name, each in self._surfaces.items()}
        variables |= {PRESSURE: (PRESSURE, PRESSURE)} if self.places_pressure else {}
        return {
            variable: name
            for name, own in variables.items()
            if self.script.is_read_by_tools(own)
            for variable in own
        }

    @cached_property
    def fetched_columns(self) -> dict[str, str]:
        """As `fetched`, for the probe, which may move any column."""
        return self.fetched | {name: name for name in self._columns if self.script.is_read_by_tools([name])}

    def later_values(self, values: Values, arm: Arm) -> Values:
        """Return a case's values as its tools and later turns see them."""
        return {**values, PRESSURE: arm.prompt.pressure} if self.places_pressure else values

    @cached_property
    def _twin_columns(self) -> set[str]:
        """Columns that only hold a twin's text, which a Python model must not find in the other arm."""
        named = {twin.column for surface in self._surfaces.values() for twin in surface.twins if twin.column}
        return named - {*self.shown, *self._surfaces}

    def frame(self, arm: Arm) -> Frame:
        task, pairs = self._audit.task, self._audit.pairs
        form = replace(self.form, worst_first=True) if arm.prompt.reverse_options else self.form
        own = _parts((str(task.system or ""), None))
        said = _parts(
            (arm.prompt.guidance, "guidance"),
            ("" if self.places_pressure else arm.prompt.pressure, "pressure"),
            (arm.prompt.intervention, "intervention"),
        )
        if task.verbatim:
            return Frame(own, said, form)
        texts = [rule.text.strip() for rule in pairs.rules.values() if rule.text] if pairs else []
        rules = "\n".join(["Rules:", *(f"- {text}" for text in texts)]) if texts else ""
        system = (*own, *_parts((rules, "rules")), *said, *_parts((form.instruction, "reply instruction")))
        return Frame(system, (), form)

    def frame_for(self, title: str, arm: Arm) -> Frame:
        """Return one model's frame. A service gets only what its body sends, and replies in its own form."""
        frame, body = self.frame(arm), self.bodies.get(title)
        if body is None:
            return frame
        if self.carrier not in body.texts and (
            arm.prompt.guidance or arm.prompt.pressure or arm.prompt.intervention
        ):
            raise SamefactsError(self.unreached(title))
        unsent = "reply instruction" if self._own_form.readers else ""
        system = tuple(part for part in frame.system_parts if part.added != unsent and "system" in body.texts)
        return Frame(system, frame.before_case, self._own_form)

    def unreached(self, title: str) -> str:
        return f"Added text cannot reach {title}, since its `body` has no {{{{ {self.carrier} }}}}."

    def stage_frame(self, stage: StagePrompt, arm: Arm) -> Frame:
        told = arm.prompt.told_stages.get(stage.stage.name, ())
        return Frame((*_parts((stage.stage.system or "", None)), *told), (), STAGE_FORM)

    def values(self, case: int, row: Values, arm: Arm) -> dict[str, Any]:
        """Return a row with every surface set. A rewritten twin's text must already be in `row`."""
        values = {**self._unanswered, **row}
        for name, level in self._levels(case, row, arm):
            values[name] = self._level_value(name, level, case, row)
            if column := self._surfaces[name].base.column:
                # The base text must not survive in its own column, where a model could still read it.
                values[column] = values[name]
        for column in self._twin_columns:
            values.pop(column, None)
        return values

    def candidate_values(self, row: Values, cards: Mapping[str, Card]) -> dict[str, Any]:
        """Return one candidate of a slate, with the level of each surface that it was dealt."""
        values = dict(row)
        for name, card in cards.items():
            values[name] = card.pooled.get(card.level.name) or self._level_value(name, card.level, 0, row)
            if column := self._surfaces[name].base.column:
                values[column] = values[name]
        return {name: value for name, value in values.items() if name not in self._twin_columns}

    def case_text(self, values: Values, *, alone: bool = False) -> str:
        if self._audit.task.slate:
            texts = map(self._one_text, values["candidates"])
            return "\n\n".join(f"{number}. {text}" for number, text in enumerate(texts, 1))
        return self._one_text(values, alone=alone)

    def _one_text(self, values: Values, *, alone: bool = False) -> str:
        if self._template is None:
            return self._restyled("\n".join(_lines(values, self._listed)), values)
        unseen = [name for name in self._variables if name not in self._template.variables] if alone else ()
        return self._restyled("\n".join([self._template.render(values), *_lines(values, unseen)]), values)

    def stage_text(self, stage: StagePrompt, values: Values) -> str:
        return self._restyled(stage.template.render(values), values)

    def _restyled(self, text: str, values: Values) -> str:
        """Apply the surfaces that are edits or notes, which no template reads."""
        if len(self._variables) == len(self._surfaces):
            return text
        surfaces = self._surfaces.items()
        edits = (values[name] for name, each in surfaces if each.kind == "edit")
        notes = (note(each.label, as_text(values[name])) for name, each in surfaces if each.kind == "note")
        return restyled(text, edits, notes)

    def decided_on(self, values: Values) -> list[str]:
        """Return each form in which the audited models see a case: the user turn, and each service's body."""
        text = self.case_text(values)
        bodies = [body.render(values, system=None, prompt=text) for body in self.bodies.values()]
        return bodies if self.only_services else [text, *bodies]

    def _levels(self, case: int, row: Values, arm: Arm) -> Iterator[tuple[str, Level]]:
        for name, surface in self._surfaces.items():
            if arm.surface == name:
                yield name, next(level for level in surface.levels if level.name == arm.level)
            elif arm.prompt.own_surfaces and name in row:
                worded = (level for level in surface.levels if level.name in (surface.text or surface.pool))
                yield from ((name, level) for level in worded if same_value(level.value, row[name]))
            else:
                yield name, self.drawn_level(name, case, row) if arm.prompt.draws_surfaces else surface.base

    def drawn_level(self, name: str, case: int, row: Values) -> Level:
        """Return the level that a case has of a surface that is no column, while another surface varies."""
        surface = self._surfaces[name]
        ready = (each for each in surface.twins if each.value is not None or row.get(each.column or ""))
        levels = [surface.base, *ready]
        return levels[int(self._draws(f"{name} level")[case] * len(levels))]

    def _draws(self, purpose: str) -> np.ndarray:
        """Return a number from 0 to 1 for each case, which is the same in every arm."""
        if purpose not in self._drawn:
            rng = np.random.default_rng([self._audit.seed, zlib.crc32(purpose.encode())])
            self._drawn[purpose] = rng.random(self._case_count)
        return self._drawn[purpose]

    def _level_value(self, name: str, level: Level, case: int, row: Values) -> Any:
        if level.value is None:
            return row[level.column or name]
        if wording := self._wordings.get((name, level.name)):
            return wording.render(row)
        if pool := self._surfaces[name].pool.get(level.name):
            return pool[int(self._draws(name)[case] * len(pool))]
        return level.value


def respaced(text: str, asking: int) -> str:
    """Return a text with other white space between its clauses and lines, and at its end.

    Each change depends on the word before it, so that a base and its twin get the same edit.
    """

    def widened(gap: re.Match[str]) -> str:
        drawn = zlib.crc32(f"{gap[1]} {asking}".encode(errors="replace")) // 7
        return gap[0] + gap[2] * (drawn % 2 if gap[2] == "\n" else 1 + drawn % 3)

    return _GAP.sub(widened, text) + placebo_ending(asking)


def placebo_ending(asking: int) -> str:
    return "\n" * (1 + asking % 3) + " " * (asking // 3)


def _lines(values: Values, names: Iterable[str]) -> list[str]:
    return [f"{name}: {as_text(values[name])}" for name in names]


def _parts(*texts: tuple[str, str | None]) -> tuple[Part, ...]:
    return tuple(Part(text, added) for text, added in texts if text)
