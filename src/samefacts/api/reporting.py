"""Writing a run's results and reports from its evidence store alone."""

from pathlib import Path

from samefacts.api.analysing import analyse
from samefacts.api.result import Result
from samefacts.errors import StoreError
from samefacts.report.files import REPORT_FILES, as_shown, render_files
from samefacts.report.rates import WORKBOOK, render_workbook
from samefacts.results.run import Calls
from samefacts.runner.run import Run
from samefacts.store.files import create
from samefacts.store.store import Store

# Its presence is a folder's memory of --no-case-text.
_NO_CASE_TEXT = ".no-case-text"


def rebuild(folder: str | Path, *, case_text: bool | None = None) -> Result:
    """Rebuild a run's results and reports, with no model and none of the user's code.

    Args:
        folder: What `run` wrote.
        case_text: False leaves cases and replies out of the report, for sharing. None keeps the
            folder's last choice.
    """
    return write_reports(Path(folder), Calls(), case_text=case_text)


def shows_case_text(folder: Path) -> bool:
    return not (folder / _NO_CASE_TEXT).exists()


def write_reports(folder: Path, calls: Calls, *, case_text: bool | None) -> Result:
    if case_text is None:
        case_text = shows_case_text(folder)
    with Store.open(folder, write=False) as store:
        evidence = Run.of_latest_plan(store)
        results = analyse(evidence, calls)
        files = render_files(evidence, results, case_text=case_text)
        shown = as_shown(results, case_text=case_text)
    if not case_text:
        write_whole(folder / _NO_CASE_TEXT, "", private=False)
    for name, text in files.items():
        write_whole(folder / name, text, private=case_text)
    if shown.rates:
        write_whole(folder / WORKBOOK, render_workbook(evidence.audit, shown), private=case_text)
    if case_text:
        (folder / _NO_CASE_TEXT).unlink(missing_ok=True)
    return Result.of(results, folder)


def write_whole(path: Path, text: str | bytes, *, private: bool = True) -> None:
    """Write a file so that a reader sees all of it or none."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        create(
            partial,
            text if isinstance(text, bytes) else text.encode(errors="backslashreplace"),
            private=private,
        )
        partial.replace(path)
    except OSError as error:
        raise StoreError(f"{path} could not be written: {error.strerror}. The evidence is kept.") from error


def discard_reports(folder: Path) -> None:
    for name in (*REPORT_FILES, WORKBOOK):
        (folder / name).unlink(missing_ok=True)
