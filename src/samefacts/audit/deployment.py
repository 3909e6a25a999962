"""An audit together with its cases, ready to ask about or to analyse."""

import hashlib
import json
import zlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samefacts.audit.case_names import TableNames, as_written
from samefacts.audit.cues import read_categories
from samefacts.audit.logs import Log, columns_as_log
from samefacts.audit.prompts import Prompts
from samefacts.audit.rules.judging import CompiledRule, with_nulls
from samefacts.audit.rules.language import LanguageError, Values
from samefacts.audit.schema.audit import Audit, PlaceboColumn
from samefacts.audit.slates import Dealer
from samefacts.errors import InputError, Problem
from samefacts.models.settings import ModelSettings
from samefacts.store.records import Arm
from samefacts.tables.origin import Origin

_RECENT_ROWS = 2048


def fingerprint(value: Any) -> str:
    """Return a short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:16]


def _table_hash(table: pl.DataFrame) -> str:
    digest = hashlib.sha256()
    for rows in table.iter_slices(50_000):
        digest.update(rows.write_ndjson().encode())
    return digest.hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Deployment:
    """A checked audit. The code knows a case by its place in `cases`, from 0, and people by `names`.

    Attributes:
        audit: With its text files read in, and only the models that are to run.
        log_table: The rows of `recorded`, in a standard form.
        origin: What the table's file showed of the cases that `cases` does not.
        folder: Where the tools' functions are found. A stored run has none, and so runs no code.
    """

    audit: Audit
    cases: pl.DataFrame
    log_table: pl.DataFrame | None = None
    origin: Origin = field(default_factory=Origin)
    folder: Path | None = None

    @cached_property
    def prompts(self) -> Prompts:
        return Prompts(self.audit, self.cases.height, self.cases.columns, self.folder)

    @cached_property
    def names(self) -> TableNames:
        return TableNames(self.audit, self.cases, as_written(self.audit, self.cases, self.origin))

    @cached_property
    def dealer(self) -> Dealer | None:
        """Where the task has slates, a case stands for the slate that is dealt around it."""
        return Dealer(self.audit, self.cases) if self.audit.task.slate else None

    @cached_property
    def rules(self) -> dict[str, CompiledRule]:
        rules = self.audit.pairs.rules if self.audit.pairs else {}
        return {name: CompiledRule(rule, self.audit.task) for name, rule in rules.items()}

    @cached_property
    def log(self) -> Log | None:
        """The record that stands in for every call. Columns of decisions are one where rules judge them."""
        return (
            self.record if self.log_table is not None or (self.audit.pairs and not self.live_models) else None
        )

    @cached_property
    def record(self) -> Log | None:
        """The decisions of the recorded models, from a log or from columns of the cases."""
        if self.log_table is None and not any(model.is_recorded for model in self.audit.models):
            return None
        table = columns_as_log(self.audit, self.cases) if self.log_table is None else self.log_table
        return Log(table, self.audit, self.prompts.form, self.cases.height)

    @cached_property
    def is_plain_log(self) -> bool:
        """Whether the pairs only judge each row of a record by rules."""
        return bool(self.audit.pairs and not self.audit.pairs.surfaces and self.log)

    def reads_in_place(self, arm: Arm) -> bool:
        """Return whether an arm's decisions stay in the record's columns, and get no rows in the store."""
        if arm.method == "rates":
            return any(model.is_recorded and model.title == arm.model for model in self.audit.models)
        return arm.method == "pairs" and self.is_plain_log and not arm.intervention

    @cached_property
    def alike_cases(self) -> dict[Hashable, NDArray[np.intp]]:
        """A memo of which rows of a record each rule cannot tell apart."""
        return {}

    @property
    def live_models(self) -> tuple[ModelSettings, ...]:
        """The audited models that are called, not read from a table."""
        return tuple(model for model in self.audit.models if not model.is_recorded)

    @cached_property
    def clusters(self) -> NDArray[np.intp] | None:
        """Each case's group, where cases are not independent. Repeated runs of a logged case never are."""
        column, recorded = self.audit.cluster, self.audit.recorded
        if column is None and recorded and self.cases[recorded.case].is_duplicated().any():
            column = recorded.case
        if column is None:
            return None
        return read_categories(self.cases[column]).codes

    @cached_property
    def order(self) -> list[int]:
        """The cases in their fixed random order. Rows added at the end do not reorder the others."""
        priorities = np.random.default_rng(self.audit.seed).random(self.cases.height)
        return list(priorities.argsort().tolist())

    @cached_property
    def case_id(self) -> Callable[[int], str]:
        """Name a case by what it shows, so that its replies outlive edits to other rows and columns."""
        shown, row = [name for name in self.prompts.shown if name in self.cases.columns], self.row
        # As text, 0.0 and -0.0 differ, as they do in a prompt.
        alike = self.cases.select(shown).with_columns(pl.selectors.float().cast(pl.String))
        numbers = (
            alike.select(pl.int_range(pl.len()).over(shown)).to_series() if shown else range(len(self.cases))
        )
        return cache(lambda case: f"{fingerprint([row(case)[name] for name in shown])}-{numbers[case] + 1}")

    @cached_property
    def hidden(self) -> frozenset[str]:
        """Columns that give away a decision, which no audited model may see."""
        recorded = (model.name for model in self.audit.models if model.is_recorded)
        return frozenset((*(self.audit.lens.hidden if self.audit.lens else ()), *recorded))

    @cached_property
    def row(self) -> Callable[[int], Values]:
        """Look up a case's values. Recent ones are kept, since a case is asked in many arms."""
        cases = self.cases
        return lru_cache(_RECENT_ROWS)(lambda case: cases.row(case, named=True))

    def facts(self, case: int, surface: str | None = None, level: str | None = None) -> Values:
        """Return a case as `require` and `compare` see it, with one surface at a level or at its base."""
        row, pairs = dict(self.row(case)), self.audit.pairs
        for name, each in pairs.surfaces.items() if pairs else ():
            at = next((twin for twin in each.twins if (name, twin.name) == (surface, level)), each.base)
            if self.keeps_other_surfaces and surface not in (name, None):
                if name in row:
                    continue
                at = self.prompts.drawn_level(name, case, row)
            row[name] = row[at.column] if at.column else at.name if at.value is None else at.value
        return with_nulls(row)

    @cached_property
    def keeps_other_surfaces(self) -> bool:
        """Whether each case keeps its own level of the other surfaces while one varies."""
        pairs = None if self.audit.task.slate else self.audit.pairs
        return bool(pairs and pairs.others == "own" and len(pairs.surfaces) > 1 and self.log_table is None)

    @cached_property
    def prompt_hashes(self) -> dict[Hashable, int]:
        """A memo of the user turns that have been compared, shared by checking, planning and asking."""
        return {}

    def values(
        self, case: int, arm: Arm, changes: Values | None = None, *, draw: int | None = None
    ) -> dict[str, Any]:
        """Return what the model may know of a case in one arm. `draw` takes another case's pool draws."""
        if self.dealer:
            candidates = [
                self.prompts.candidate_values(self._visible(each.row, arm), each.cards)
                for each in self.dealer.slate(case, arm)
            ]
            return {"candidates": candidates}
        return self.prompts.values(
            case if draw is None else draw, self._visible(case, arm) | dict(changes or {}), arm
        )

    def _visible(self, case: int, arm: Arm) -> dict[str, Any]:
        row = {name: value for name, value in self.row(case).items() if name not in self.hidden}
        if arm.asking and isinstance(placebo := self.audit.placebo_edit, PlaceboColumn):
            other = zlib.crc32(f"{case} {arm.asking}".encode()) % self.cases.height
            row[placebo.column] = self.cases[placebo.column][other]
        return row

    def case_text(
        self, case: int, arm: Arm, changes: Values | None = None, *, draw: int | None = None
    ) -> str:
        """Return all that is shown of a case: to each stage, to the decider, and by tools and turns.

        Raises:
            InputError: A template fails on the case.
        """
        try:
            values = self.values(case, arm, changes, draw=draw)
            earlier = (stage.template.render(values) for stage in self.prompts.stages)
            later = self.prompts.script.preview(self.prompts.later_values(values, arm))
            return "\n\n".join([*earlier, *self.prompts.decided_on(values), *later])
        except LanguageError as error:
            moved = f" once {arm.condition!r} is changed" if arm.condition in (changes or ()) else ""
            message = f"This fails on the {self.names.one(case)}{moved}: {error}."
            raise InputError(Problem(message, ("task", "case"))) from None

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return {"cases": self.cases} | ({} if self.log_table is None else {"log": self.log_table})

    @cached_property
    def frozen(self) -> dict[str, Any]:
        """The audit as it is stored: complete, and without secrets."""
        return self.audit.model_dump(mode="json")

    @cached_property
    def table_hashes(self) -> dict[str, str]:
        return {name: _table_hash(table) for name, table in self.tables.items()}

    @cached_property
    def plan_hash(self) -> str:
        return fingerprint([self.frozen, self.table_hashes])
