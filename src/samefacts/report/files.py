"""The files that a run leaves beside its evidence."""

from typing import Any

from samefacts.report.junit import render_junit
from samefacts.report.markdown import render_markdown
from samefacts.report.page import render_page
from samefacts.results.coding import CodingResult
from samefacts.results.lens import LEAST_PEOPLE
from samefacts.results.record import Record
from samefacts.results.run import Results
from samefacts.runner.run import Run

REPORT_FILES = ("results.json", "report.html", "summary.md", "junit.xml")


def as_shown(results: Results, *, case_text: bool) -> Results:
    return results if case_text else _without_rare_values(_without_proposals(results))


def render_files(run: Run, results: Results, *, case_text: bool) -> dict[str, str]:
    results = as_shown(results, case_text=case_text)
    return {
        "results.json": results.model_dump_json(indent=1),
        "report.html": render_page(run, results, case_text=case_text),
        "summary.md": render_markdown(results),
        "junit.xml": render_junit(results),
    }


def _without_proposals(results: Results) -> Results:
    """A model proposed these wordings after reading some cases, and may have quoted them."""
    if results.scan is None:
        return results
    gone = "(left out of this copy)"
    surfaces = [
        each.model_copy(update={"base": gone, "twin": gone, "watch": each.watch and gone})
        if each.source == "proposed"
        else each
        for each in results.scan.surfaces
    ]
    return results.model_copy(update={"scan": results.scan.model_copy(update={"surfaces": surfaces})})


def _without_rare_values(results: Results) -> Results:
    """Drop each weight, group and target of under 5 people. No sentence names one, in any copy."""
    if (common := _common(results)) == results:
        return results
    warning = f"The rows for values that under {LEAST_PEOPLE} people hold are left out of this copy."
    return results.model_copy(update=dict(common) | {"warnings": [*results.warnings, warning]})


def _common(part: Any) -> Any:
    if isinstance(part, list) and part and isinstance(part[0], Record):
        return [_common(each) for each in part if not getattr(each, "rare", False)]
    # A coded cue is `rare` too, but its levels are the codebook's own.
    if isinstance(part, Record) and not isinstance(part, CodingResult):
        return part.model_copy(update={name: _common(each) for name, each in part})
    return part
