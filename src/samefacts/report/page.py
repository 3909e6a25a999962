"""The HTML report."""

from jinja2 import Environment, PackageLoader

from samefacts.asking.evidence import Evidence
from samefacts.results.run import Results


def render_page(evidence: Evidence, results: Results, *, case_text: bool) -> str:
    environment = Environment(loader=PackageLoader("samefacts.report"), autoescape=True)
    return environment.get_template("report.html").render(results=results)
