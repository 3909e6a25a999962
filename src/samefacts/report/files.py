"""The files that a run leaves beside its evidence."""

from samefacts.report.junit import render_junit
from samefacts.report.markdown import render_markdown
from samefacts.report.page import render_page
from samefacts.results.lens import LEAST_PEOPLE
from samefacts.results.run import Results
from samefacts.runner.run import Run

REPORT_FILES = ("results.json", "report.html", "summary.md", "junit.xml")


def render_files(run: Run, results: Results, *, case_text: bool) -> dict[str, str]:
    results = results if case_text else _without_rare_values(_without_error_text(results, run))
    return {
        "results.json": results.model_dump_json(indent=1),
        "report.html": render_page(run, results, case_text=case_text),
        "summary.md": render_markdown(results),
        "junit.xml": render_junit(results),
    }


def _without_error_text(results: Results, run: Run) -> Results:
    """A failed call's message can quote the case that it failed on."""
    warnings = results.warnings
    messages = {message for used in run.store.usage().values() for message in used.failures if message}
    for message in sorted(messages, key=len, reverse=True):
        warnings = [warning.replace(message, "(left out of this copy)") for warning in warnings]
    return results.model_copy(update={"warnings": warnings})


def _without_rare_values(results: Results) -> Results:
    lens = results.lens and results.lens.without_rare_values()
    if lens == results.lens:
        return results
    warning = f"The lens's rows for values that under {LEAST_PEOPLE} people hold are left out of this copy."
    return results.model_copy(update={"lens": lens, "warnings": [*results.warnings, warning]})
