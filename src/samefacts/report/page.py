"""The HTML report, and its short form for a notebook."""

import json
from pathlib import Path

from samefacts.asking.evidence import Evidence
from samefacts.report.checks import checks
from samefacts.report.examples import Examples
from samefacts.report.grid import Grid
from samefacts.report.rendering import environment, render_document
from samefacts.report.sent import Sent
from samefacts.results.run import Results


def render_page(evidence: Evidence, results: Results, *, case_text: bool) -> str:
    """Render the report. Without `case_text`, no template is given anything that reads a case or a reply."""
    settings = evidence.audit.model_dump(mode="json", exclude_defaults=True)
    grid = results.pairs and Grid(results.pairs)
    reader = Examples(evidence) if case_text else None
    cells = grid.panels if grid else {}
    return render_document(
        "report.html",
        plan_hash=results.plans[-1].hash,
        results=results,
        audit=evidence.audit,
        settings=json.dumps(settings, ensure_ascii=False, indent=2),
        case_count=evidence.cases.height,
        decision_count=sum(
            len(rows) for arm, rows in evidence.decisions.items() if arm.method in results.methods
        ),
        case_text=case_text,
        sent=Sent(evidence),
        grid=grid,
        examples=reader.choose(cells, results.probe.cues if results.probe else ()) if reader else {},
        identifiers=reader and reader.identifiers,
        lens_unanswered=reader.unanswered("lens") if reader else [],
    )


def render_notebook(results: Results, report: Path) -> str:
    template = environment().get_template("notebook.html")
    return template.render(results=results, checks=checks(results), report=str(report))
