"""Every failing pair of a run as a workbook, a row for each."""

import io
from collections.abc import Iterator

from xlsxwriter import Workbook

from samefacts.errors import SamefactsError
from samefacts.report.differences import differences
from samefacts.report.formats import VERDICT_WORDS
from samefacts.report.traces import CAUSES, field_text
from samefacts.runner.case_names import CaseNames
from samefacts.runner.run import Transcript
from samefacts.runner.transcripts import events_of, events_text
from samefacts.sharing.sheets import cell_text
from samefacts.viewer.catalogue import Catalogue
from samefacts.viewer.filtering import Filters, Matches

_MOST_ROWS = 1_048_575  # a sheet's, under its heading
_ROW_HEIGHT = 60
_WIDTHS = {"Model": 20, "Cell": 9, "What was tested": 30, "Cell's verdict": 13, "Case": 18}
_SIDE_WIDTHS = {"decision": 22, "differs in": 22, "reasoning": 45, "transcript": 60, "evidence key": 14}


def failures_workbook(catalogue: Catalogue) -> bytes:
    """Return the workbook, the worst cells first. Every cell is text, whatever it starts with."""
    if not any(each.failing for each in catalogue.pairs.values()):
        # An empty sheet would read as a pass.
        raise SamefactsError("This run judged no pairs. --table writes its decisions.")
    failing = Matches(catalogue, Filters(outcome="failing"), of_pairs=True)
    if len(failing) > _MOST_ROWS:
        raise SamefactsError(f"{len(failing):,} pairs failed, which is more than a sheet holds. Use --table.")
    widths = _WIDTHS | {
        f"{side} {part}": width for part, width in _SIDE_WIDTHS.items() for side in ("Base", "Twin")
    }
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        body = {"text_wrap": True, "valign": "top", "num_format": "@"}
        plain, bold = book.add_format(body), book.add_format(body | {"bold": True})
        sheet = book.add_worksheet("Failing pairs")
        for column, (name, width) in enumerate(widths.items()):
            sheet.set_column(column, column, width, plain)
            sheet.write_string(0, column, name, bold)
        for line, texts in enumerate(_rows(catalogue, failing), 1):
            sheet.set_row(line, _ROW_HEIGHT)
            for column, text in enumerate(texts):
                if text:
                    sheet.write_string(line, column, cell_text(text))
        sheet.autofilter(0, 0, len(failing), len(widths) - 1)
        sheet.freeze_panes(1, 0)
    return content.getvalue()


def _rows(catalogue: Catalogue, failing: Matches) -> Iterator[list[str]]:
    run, names = catalogue.run, CaseNames(catalogue.run, identifies=True)
    for series, cases in failing.stretch(0, len(failing)).items():
        about = [series.model, series.name, series.title, VERDICT_WORDS[series.verdict or "inconclusive"]]
        for case in cases.tolist():
            transcripts = [run.transcript(arm, case) for arm in series.sides]
            sent = [_sent(each) for each in transcripts]
            sides = [
                [
                    _outcome(each),
                    " … ".join(stretch.text for stretch in marked if stretch.changed),
                    each.reasoning or "",
                    "\n\n".join(filter(None, [each.request.user if each.request else "", _steps(each)])),
                    each.decision.key or "",
                ]
                for each, marked in zip(transcripts, differences(sent[0], sent[-1]), strict=False)
            ]
            base, twin = sides[0], sides[1] if sides[1:] else [""] * len(_SIDE_WIDTHS)
            yield [
                *about,
                names.of([case]),
                *(text for both in zip(base, twin, strict=True) for text in both),
            ]


def _sent(transcript: Transcript) -> str:
    """Return all that the model was told, without its own words."""
    if (request := transcript.request) is None:
        return ""
    told = (event.text for event in events_of(transcript.exchange) if event.kind not in ("says", "calls"))
    return "\n".join([request.system or "", request.user, *told])


def _steps(transcript: Transcript) -> str:
    return events_text(events_of(transcript.exchange))


def _outcome(transcript: Transcript) -> str:
    decision = transcript.decision
    if not decision.answered:
        return f"No decision. {CAUSES[decision.status]}"
    fields = (f"{name} {field_text(value)}" for name, value in (decision.fields or {}).items())
    return " · ".join(filter(None, [decision.decision, *fields]))
