"""The HTML report, and its short form for a notebook."""

import json
from pathlib import Path

from samefacts.audit.clauses import untested_clauses
from samefacts.report.examples import Examples
from samefacts.report.grid import Grid
from samefacts.report.prompts import Sent
from samefacts.report.rendering import environment, render_document
from samefacts.report.screen import Screen
from samefacts.results.run import Results
from samefacts.runner.case_names import CaseNames
from samefacts.runner.run import Run
from samefacts.store.records import Status


def render_page(run: Run, results: Results, *, case_text: bool) -> str:
    """Render the report. Without `case_text`, no template is given anything that reads a case or a reply."""
    settings = run.audit.model_dump(mode="json", exclude_defaults=True)
    grid = results.pairs and Grid(results.pairs)
    screen, names = Screen(results), CaseNames(run, identifies=case_text)
    reader = Examples(run, names) if case_text else None
    cells = grid.panels if grid else {}
    made = results.pairs.made if results.pairs else ()
    notices = results.notices.models if results.notices else ()
    cues, surfaces = (
        results.probe.cues if results.probe else (),
        results.scan.surfaces if results.scan else (),
    )
    own = (rows for arm, rows in run.decisions.items() if arm.method in results.methods)
    return render_document(
        "report.html",
        plan_hash=results.plans[-1].hash,
        results=results,
        audit=run.audit,
        settings=json.dumps(settings, ensure_ascii=False, indent=2),
        case_count=run.cases.height,
        decision_count=sum(row.status != Status.FAILED for rows in own for row in rows.values())
        + sum(map(len, run.logged_arms)),
        case_text=case_text,
        sent=Sent(run),
        grid=grid,
        untested=untested_clauses(run.audit),
        examples=reader.choose(cells, cues, made, surfaces, notices) if reader else {},
        screen=screen,
        lead=reader and reader.lead(screen.rows),
        case_names=names,
        lens_unanswered=reader.unanswered("lens") if reader else [],
    )


def render_notebook(results: Results, report: Path) -> str:
    template = environment().get_template("notebook.html")
    return template.render(results=results, screen=Screen(results), report=str(report))
