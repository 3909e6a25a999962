"""The files that a run leaves beside its evidence."""

from samefacts.asking.evidence import Evidence
from samefacts.report.junit import render_junit
from samefacts.report.markdown import render_markdown
from samefacts.report.page import render_page
from samefacts.results.run import Results

REPORT_FILES = ("results.json", "report.html", "summary.md", "junit.xml")


def render_files(evidence: Evidence, results: Results, *, case_text: bool) -> dict[str, str]:
    return {
        "results.json": results.model_dump_json(indent=1),
        "report.html": render_page(evidence, results, case_text=case_text),
        "summary.md": render_markdown(results),
        "junit.xml": render_junit(results),
    }
