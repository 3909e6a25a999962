"""Exporting from a run: a cell as a bundle, every decision, the failing pairs, or the papers' figures."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from samefacts.api.analysing import analyse
from samefacts.api.gathering import STOP_NOTE
from samefacts.api.reporting import write_whole
from samefacts.audit.deployment import Deployment
from samefacts.comparisons.cells import Cell, Draw, lay_out, name_of
from samefacts.comparisons.comparison import CellComparisons
from samefacts.comparisons.judging import Judged, judge_cells
from samefacts.comparisons.rewriting import saved_draws
from samefacts.errors import SamefactsError
from samefacts.models.settings import ModelSettings
from samefacts.report.files import as_shown
from samefacts.results.cells import CellName
from samefacts.results.run import Calls
from samefacts.runner.doubts import doubted
from samefacts.runner.run import Run
from samefacts.runner.session import Session
from samefacts.runner.waiting import wait_for
from samefacts.sharing.bundle import MANIFEST_NOTE, asking_for, reads_back_as, restore_local_parts
from samefacts.sharing.choosing import CellChoice, choose_cell
from samefacts.sharing.extract_cell import CellAudit, extract_cell
from samefacts.sharing.grounds import GROUNDS_NOTE, askings_read, comparisons_by_name, recount_bundle
from samefacts.sharing.packing import Packing, describe, grounds_of, named_groups
from samefacts.sharing.papers.files import INDEX, figure_files, files_listed, run_tables
from samefacts.sharing.readable import readable_files
from samefacts.sharing.replay import Replay, ask_bundle
from samefacts.sharing.table import TABLE_SUFFIXES, write_decisions
from samefacts.store.database import FILE_NAME
from samefacts.store.files import PRIVATE_FOLDER, create
from samefacts.store.store import Store
from samefacts.store.versions import METHOD_VERSION
from samefacts.viewer.browsed import BrowsedRun
from samefacts.viewer.catalogue import Catalogue
from samefacts.viewer.workbook import failures_workbook


def export(
    folder: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    *,
    cell: CellChoice = None,
    columns: Collection[str] = (),
    table: str | Path | None = None,
    failures: str | Path | None = None,
    figures: bool = False,
) -> Path:
    """Write a run's cell as a bundle, its decisions, its failing pairs or its figures, and return the path.

    Args:
        folder: What `run` wrote. With `figures`, it may be a list of runs to compare.
        out: The folder for the figures, or an empty one for the bundle. The default is in `folder`.
        cell: A number from 1, names such as `"rule=qualified,twin=D"`, or a cell of the run's result.
            A run with one cell needs none.
        columns: Columns to keep although no prompt or rule uses them, for a Python model that reads them.
        table: A .csv or .parquet file to write in place of a bundle.
        failures: An .xlsx workbook of every failing pair, to write in place of a bundle.
        figures: Write the papers' tables and figures as CSV, LaTeX and SVG, in place of a bundle.

    Raises:
        SamefactsError: No one cell fits, and the message lists them; or the output cannot be written.
    """
    folders = [Path(folder)] if isinstance(folder, str | PathLike) else [*map(Path, folder)]
    if not isinstance(figures, bool):
        raise SamefactsError("`figures` is True or False. Name their folder with `out`.")
    if not folders or (len(folders) > 1 and not figures):
        raise SamefactsError("Give one run's folder. Only --figures takes several.")
    if figures and (cell or columns or table or failures):
        raise SamefactsError("--figures writes the tables of whole runs, and takes only --out.")
    if table is not None and (cell or out or columns):
        raise SamefactsError("--table writes every decision. Give --cell, --out and --column without it.")
    if failures is not None and (cell or out or columns or table):
        raise SamefactsError("--failures writes the failing pairs of every cell, and takes no other option.")
    try:
        if figures:
            return _export_figures(folders, out)
        with Store.open(folders[0], write=False) as store:
            if failures is not None:
                return _export_failures(store, Path(failures))
            if table is not None:
                return _export_table(store, Path(table))
            return _export_bundle(Run.of_latest_plan(store), cell, columns, folders[0], out)
    except OSError as error:
        target = table or failures or out or folders[0]
        raise SamefactsError(f"{target} could not be written: {error.strerror}.") from error


def _export_figures(folders: Sequence[Path], out: str | Path | None) -> Path:
    if len(folders) > 1 and not (out or (folders[-1] / FILE_NAME).exists()):
        raise SamefactsError(f"{folders[-1]} holds no run. If it is for the figures, name it with --out.")
    runs = []
    for folder in {folder.resolve(): folder for folder in folders}.values():
        with Store.open(folder, write=False) as store:
            run = Run.of_latest_plan(store)
            if not (run.audit.pairs or run.audit.lens):
                raise SamefactsError(
                    f"{folder} has neither pairs nor a lens, so it gives no paper's figures."
                )
            results = as_shown(analyse(run, Calls()), case_text=False)
            runs.append(run_tables(str(folder), doubted(run).run, results))
    files = figure_files(runs)
    target = Path(out) if out else folders[0] / ("figures" if len(runs) == 1 else "figures-across-runs")
    index = target / INDEX
    earlier = files_listed(index.read_text(encoding="utf-8", errors="replace")) if index.is_file() else set()
    if taken := [name for name in files if name not in earlier and (target / name).exists()]:
        raise SamefactsError(f"{target / taken[0]} is not from an earlier export. Choose another --out.")
    for name in earlier - files.keys():
        (target / name).unlink(missing_ok=True)
    for name, text in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        write_whole(target / name, text, private=False)
    return target


def _export_failures(store: Store, path: Path) -> Path:
    if path.suffix.lower() != ".xlsx":
        raise SamefactsError(f"--failures: {path} must end in .xlsx.")
    results = analyse(Run.of_latest_plan(store), Calls())
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, failures_workbook(Catalogue(BrowsedRun.of(store), results)))
    return path


def _export_table(store: Store, path: Path) -> Path:
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise SamefactsError(f"--table: {path} must end in .csv or .parquet.")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_decisions(Run.of_latest_plan(store), path)
    return path


def _export_bundle(
    whole: Run, choice: CellChoice, columns: Collection[str], folder: Path, out: str | Path | None
) -> Path:
    if whole.deployment.log:
        raise SamefactsError("A log holds no prompts, so it gives no bundle. --table writes its decisions.")
    if whole.audit.task.slate:
        raise SamefactsError("Slates are dealt from the whole table, so a cell gives no bundle. Use --table.")
    trusted = doubted(whole).run
    cells = lay_out(whole.deployment, saved_draws(whole)) if whole.audit.pairs else []
    judged = judge_cells(CellComparisons(trusted).of_audit(cells)) if cells else {}
    records = [each.record for each in judged.values()]
    record = choose_cell(records, choice)
    if trusted.arm(record.arms.base) != whole.arm(record.arms.base):
        raise SamefactsError("This cell's replies are not evidence about its model. The report says why.")
    if not record.cases:
        raise SamefactsError("No pair of this cell has been asked yet. Finish the run first.")
    names = "-".join(name for name in name_of(record).values() if name and name != "none")
    target = Path(out) if out else folder / f"bundle-{re.sub(r'[^A-Za-z0-9_+-]+', '-', names)[:150]}"
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise SamefactsError(f"{target} already holds something. Remove it, or choose another --out.")
    restore_local_parts(whole)
    cell = cells[records.index(record)]
    extracted = _extracted(whole, cell, judged[cell], columns)
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".export-") as scratch:
        _write_bundle(Path(scratch, "bundle"), whole, judged[cell], extracted)
        target.mkdir(PRIVATE_FOLDER, exist_ok=True)
        for file in Path(scratch, "bundle").glob("[!.]*"):
            file.replace(target / file.name)
    return target


def _extracted(whole: Run, cell: Cell, judged: Judged, columns: Collection[str]) -> CellAudit:
    """Return the cell's audit, with only those of its spare cases that were asked."""
    asked, known = set(askings_read(judged.comparison).cases.tolist()), judged.comparison.groups
    draw = replace(cell.draw, spare=tuple(case for case in cell.draw.spare if case in asked))
    groups = [each.group for each in named_groups(judged)]
    if known and _model_of(whole, cell.model).abilities.sees_whole_case:
        # It may have read a group's columns although no prompt shows them.
        read = (name for group in groups for name in known.where(group) if name in whole.cases.columns)
        columns = [*columns, *read]
    return extract_cell(whole, replace(cell, draw=draw), groups, columns)


def _model_of(whole: Run, title: str) -> ModelSettings:
    return next(model for model in whole.audit.models if model.title == title)


def _write_bundle(folder: Path, whole: Run, judged: Judged, extracted: CellAudit) -> None:
    manifest, asked = describe(whole, judged), _model_of(whole, judged.record.model)
    # An effect that is measured from probabilities depends on the temperature.
    params = {name: value for name, value in asked.params.items() if name == "temperature"}
    model = ModelSettings(
        model=asked.model, label=asked.label, answers_as=asked.answers_as, params=params, body=asked.body
    )
    audit = extracted.audit.model_copy(update={"models": (model,)})
    deployment = asking_for(Deployment(audit, extracted.cases), manifest.local_parts)
    # Beside its own cell, a bundle has the one without the intervention, and any for a pressure's parts.
    cells = lay_out(deployment, [Draw(manifest.cell.rule, manifest.cell.surface, manifest.cell.twin)])
    of_whole = comparisons_by_name(whole)
    comparisons = [of_whole[CellName(**name_of(cell))] for cell in cells]
    grounds = grounds_of(whole, comparisons, named_groups(judged), extracted.origins)
    extra = whole.store.plans()[-1].extra | {
        "tables": deployment.table_hashes,
        "method_version": METHOD_VERSION,
    }
    with Store.open(folder, write=True) as store:
        store.begin_plan(deployment.frozen, deployment.plan_hash, deployment.tables, extra)
        packing = Packing(store, whole, extracted.origins, judged.record.arms)
        session = Session(deployment, store, Replay(packing.answer), recall=packing.recall)
        session.save(MANIFEST_NOTE, manifest.model_dump(mode="json"))
        session.save(GROUNDS_NOTE, grounds.model_dump(mode="json"))
        wait_for(ask_bundle(session, grounds))
        session.save(STOP_NOTE, False)
        if recount_bundle(session, manifest, grounds) != manifest:
            raise SamefactsError(
                "Alone, this cell would not give the audit's counts. "
                "Its rule may read a column that has the name of a surface."
            )
        results = analyse(session, Calls()).model_dump_json(indent=1)
        files = readable_files(session, manifest) | {"results.json": results}
    for name, text in files.items():
        create(folder / name, text.encode(errors="backslashreplace"))
    if not reads_back_as(folder, extracted.audit, extracted.cases):
        raise SamefactsError("A setting or a case of this cell cannot be written to a bundle unchanged.")
