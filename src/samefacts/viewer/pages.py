"""The viewer's pages, drawn with the report's templates from the store as it is at each request."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader
from markupsafe import Markup
from pydantic import ValidationError

from samefacts.report.differences import Stretch, differences
from samefacts.report.rendering import environment, template_text
from samefacts.report.traces import Traces, reply_text
from samefacts.results.cells import Arms
from samefacts.results.run import Results
from samefacts.runner.case_names import CaseNames
from samefacts.runner.run import Run
from samefacts.runner.transcripts import events_of, events_text
from samefacts.store.browsing import DecisionIndex
from samefacts.store.records import Arm
from samefacts.store.store import Store
from samefacts.viewer.browsed import BrowsedRun, group_name
from samefacts.viewer.catalogue import Catalogue, arm_name
from samefacts.viewer.filtering import Entry, Filters, Matches, outcome_choices

PAGE_ROWS = 100
_RESULTS = "results.json"
# Until this long after the start, the first page waits for the index, so that no search has to.
_START_SECONDS = 1.3
# What a page may spend on judging pairs. The rest is done between pages, in shorter stretches.
_JUDGING_SECONDS, _ALWAYS_JUDGED, _IDLE_SECONDS = 0.06, 2000, 0.02

STYLE = template_text("report", "report.css") + template_text("viewer", "viewer.css")
SCRIPT = template_text("viewer", "keys.js")


@cache
def _environment() -> Environment:
    loaders = [PackageLoader("samefacts.report"), PackageLoader("samefacts.viewer")]
    return environment().overlay(loader=ChoiceLoader(loaders))


@dataclass(frozen=True)
class WholeText:
    """One part of an exchange, uncut, for each side."""

    heading: str
    sides: list[list[Stretch]]


class Pages:
    """Each page raises KeyError for an address that names nothing in the run."""

    def __init__(self, folder: Path, token: str, index: DecisionIndex) -> None:
        self._folder, self._token, self._index = folder, token, index
        self._catalogue: Catalogue | None = None
        self._source: object = None
        self._held = ExitStack()
        self._held_for: int | None = None

    def _results_time(self) -> int | None:
        try:
            return (self._folder / _RESULTS).stat().st_mtime_ns
        except OSError:
            return None

    def close(self) -> None:
        self._held.close()
        self._held_for = None

    def close_if_outdated(self) -> None:
        """Let go of the store while a run is going: a reader that stayed would make its log grow."""
        if self._held_for is None or self._held_for != self._results_time():
            self.close()

    @contextmanager
    def _current(self) -> Iterator[Catalogue]:
        """A finished run's store stays open between pages, since one in an older format is slow to open."""
        self.close_if_outdated()
        try:
            catalogue = self._catalogue if self._catalogue and self._held_for else self._open()
            catalogue.judgements.allow(_JUDGING_SECONDS, _ALWAYS_JUDGED)
            yield catalogue
        finally:
            self.close_if_outdated()

    def _open(self) -> Catalogue:
        written = self._results_time()
        store = self._held.enter_context(Store.open(self._folder, write=False))
        self._index.outcomes.read(store.database)
        source = store.run, store.plans()[-1], written, self._index.outcomes.restarts
        if self._catalogue is None or source != self._source:
            run = BrowsedRun.of(store, self._index)
            self._catalogue, self._source = Catalogue(run, _results_of(run, self._folder / _RESULTS)), source
        else:
            self._catalogue.read_from(store)
        self._names = CaseNames(self._catalogue.run, identifies=True)
        self._held_for = written
        return self._catalogue

    def judge_ahead(self) -> bool:
        """Judge some more pairs of a run that has no results, and return whether any are left."""
        return self._catalogue is not None and self._catalogue.judge_ahead(_IDLE_SECONDS)

    def address(self, path: str, filters: Filters | None = None, **more: Any) -> str:
        query = {"token": self._token, **(asdict(filters) if filters else {}), **more}
        return f"{path}?{urlencode({name: value for name, value in query.items() if value}, doseq=True)}"

    def overview(self) -> str:
        with self._current() as catalogue:
            counted = catalogue.pairs.values() if catalogue.results else ()
            failures = {each.name: int(each.fails(each.cases).sum()) for each in counted}
            totals: dict[str, int] = {}
            for arm in catalogue.run.arms:
                totals[arm.model] = totals.get(arm.model, 0) + len(catalogue.run.asked(arm))
            page = self._render("overview", catalogue, failures=failures, totals=totals)
            # A reader expects to wait a little for the first page, so it readies what the others share.
            _ = catalogue.run.groups
            catalogue.judge_ahead(_IDLE_SECONDS)
        self._index.wait(_START_SECONDS)
        return page

    def listing(self, kind: str, filters: Filters, page: int) -> str:
        with self._current() as catalogue:
            run, of_pairs = catalogue.run, kind == "pairs"
            matches = Matches(catalogue, filters, of_pairs=of_pairs)
            last = max(1, -(-len(matches) // PAGE_ROWS))
            page = min(max(page, 1), last)
            rows = {
                series: list(zip(cases.tolist(), series.fails(cases).tolist(), strict=True))
                for series, cases in matches.stretch((page - 1) * PAGE_ROWS, page * PAGE_ROWS).items()
            }
            offered = catalogue.pairs if of_pairs else catalogue.transcripts
            chosen = offered.get(filters.cell)
            return self._render(
                "listing",
                catalogue,
                kind=kind,
                filters=filters,
                offered=offered,
                chosen=chosen,
                found_in=[
                    names
                    for where in (chosen.groups if chosen else ())
                    if (names := _group_filters(run, where))
                ],
                outcomes=outcome_choices(run, of_pairs=of_pairs),
                rows=rows,
                total=len(matches),
                page=page,
                last=last,
            )

    def entry(self, kind: str, name: str, case: int, filters: Filters, asking: int) -> str:
        with self._current() as catalogue:
            run, of_pairs = catalogue.run, kind == "pairs"
            series = (catalogue.pairs if of_pairs else catalogue.transcripts)[name]
            if not all(case in run.asked(arm) for arm in series.sides):
                raise KeyError(case)
            askings = dict(enumerate(catalogue.askings(series, case) if of_pairs else [series.arms]))
            fails = not asking and case in series.cases and series.fails(np.array([case]))[0]
            arms, matches = askings[asking], Matches(catalogue, filters, of_pairs=of_pairs)
            place, traces = matches.place_of(Entry(series, case)), Traces(run)
            alone = traces.one(arms.base, case) if not of_pairs else None
            return self._render(
                "entry",
                catalogue,
                kind=kind,
                filters=filters,
                series=series,
                case=case,
                is_counted=case in series.cases,
                fails=fails,
                askings=askings,
                asking=asking,
                steps=[(alone, alone)] if alone else traces.steps(arms.base, arms.twin, case),
                whole=list(_whole_texts(run, arms, case)),
                place=place,
                total=len(matches),
                page=(place or 0) // PAGE_ROWS + 1,
                previous=None if place is None else matches.at(place - 1),
                following=None if place is None else matches.at(place + 1),
            )

    def _render(self, template: str, catalogue: Catalogue, **values: Any) -> str:
        return (
            _environment()
            .get_template(f"view_{template}.html")
            .render(
                style=Markup(STYLE),
                script=Markup(SCRIPT),
                token=self._token,
                address=self.address,
                arm_name=arm_name,
                zip=zip,
                catalogue=catalogue,
                run=catalogue.run,
                results=catalogue.results,
                names=self._names,
                **values,
            )
        )


def _results_of(run: Run, path: Path) -> Results | None:
    """Return the folder's results, if they can be read and are this run's."""
    try:
        results = Results.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None
    return results if results.plans and results.plans[-1].hash == run.plan_hash else None


def _group_filters(run: BrowsedRun, where: dict[str, str]) -> list[str]:
    """Return the filters that pick out a group, or none if the filters do not divide cases that way."""
    whole, parts = [group_name(where)], [group_name({name: level}) for name, level in where.items()]
    return next((names for names in (whole, parts) if all(name in run.groups for name in names)), [])


def _whole_texts(run: Run, arms: Arms, case: int) -> Iterator[WholeText]:
    count = 1 if arms.base == arms.twin else 2
    base, twin = (_parts(run, arm, case) for arm in (arms.base, arms.twin))
    for heading in base:
        both = base[heading], twin[heading]
        # A model's own words vary from one asking to the next, so marking them would show nothing.
        marked = [[Stretch(each, False)] for each in both] if heading == "Reply" else differences(*both)
        if any(both):
            yield WholeText(heading, list(marked)[:count])


def _parts(run: Run, arm: Arm, case: int) -> dict[str, str]:
    transcript = run.transcript(arm, case)
    request, reply = transcript.request, transcript.reply
    return {
        "System prompt": (request and request.system) or "",
        "User turn": request.user if request else "",
        "Steps": events_text(events_of(transcript.exchange)),
        "Reply": reply_text(reply) if reply else transcript.reasoning or "",
    }
