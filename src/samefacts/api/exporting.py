"""Exporting from a run: one cell as a bundle, or every decision as a table."""

import re
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from samefacts.api.analysing import analyse
from samefacts.api.gathering import STOP_NOTE
from samefacts.audit.deployment import Deployment
from samefacts.audit.schema.audit import Audit
from samefacts.comparisons.cells import lay_out, name_of
from samefacts.comparisons.rewriting import saved_draws
from samefacts.engine.engine import BudgetSpent
from samefacts.errors import SamefactsError
from samefacts.methods import pairs
from samefacts.models.settings import ModelSettings
from samefacts.results.run import Calls
from samefacts.results.sharing import Manifest
from samefacts.runner.doubts import doubted
from samefacts.runner.run import Run
from samefacts.runner.session import Session
from samefacts.runner.waiting import wait_for
from samefacts.sharing.bundle import MANIFEST_NOTE, asking_for, reads_back_as, restore_local_parts
from samefacts.sharing.choosing import CellChoice, choose_cell
from samefacts.sharing.extract_cell import Narrowed, narrow
from samefacts.sharing.packing import Packing, describe, recount
from samefacts.sharing.readable import readable_files
from samefacts.sharing.replay import Replay, ask_bundle
from samefacts.sharing.table import TABLE_SUFFIXES, write_decisions
from samefacts.store.files import PRIVATE_FOLDER, create
from samefacts.store.store import Store
from samefacts.store.versions import METHOD_VERSION


def export(
    folder: str | Path,
    out: str | Path | None = None,
    *,
    cell: CellChoice = None,
    columns: Collection[str] = (),
    table: str | Path | None = None,
) -> Path:
    """Write one cell of a run as a bundle, or all its decisions as a table, and return the path.

    Args:
        folder: What `run` wrote.
        out: The bundle's folder, which must not hold anything yet. The default is in `folder`.
        cell: A number from 1, names such as `"rule=qualified,twin=D"`, or a cell of the run's result.
            A run with one cell needs none.
        columns: Columns to keep although no prompt or rule uses them, for a Python model that reads them.
        table: A .csv or .parquet file to write in place of a bundle.

    Raises:
        SamefactsError: No one cell fits, and the message lists them; or the output cannot be written.
    """
    if table is not None and (cell or out or columns):
        raise SamefactsError("--table writes every decision. Give --cell, --out and --column without it.")
    try:
        with Store.open(folder, write=False) as store:
            if table is not None:
                return _export_table(store, Path(table))
            return _export_bundle(Run.of_latest_plan(store), cell, columns, Path(folder), out)
    except OSError as error:
        raise SamefactsError(f"{table or out or folder} could not be written: {error.strerror}.") from error


def _export_table(store: Store, path: Path) -> Path:
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise SamefactsError(f"--table: {path} must end in .csv or .parquet.")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_decisions(store, Audit.model_validate(store.plans()[-1].settings).task, path)
    return path


def _export_bundle(
    whole: Run, choice: CellChoice, columns: Collection[str], folder: Path, out: str | Path | None
) -> Path:
    if whole.audit.recorded:
        raise SamefactsError("A log holds no prompts, so it gives no bundle. --table writes its decisions.")
    trusted = doubted(whole).run
    cells = pairs.analyse(trusted).cells if whole.audit.pairs else []
    record = choose_cell(cells, choice)
    if trusted.arm(record.arms.base) != whole.arm(record.arms.base):
        raise SamefactsError("This cell's replies are not evidence about its model. The report says why.")
    if not record.cases:
        raise SamefactsError("No pair of this cell has been asked yet. Finish the run first.")
    names = "-".join(name for name in name_of(record).values() if name and name != "none")
    target = Path(out) if out else folder / f"bundle-{re.sub(r'[^A-Za-z0-9_+-]+', '-', names)[:150]}"
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise SamefactsError(f"{target} already holds something. Remove it, or choose another --out.")
    cell = lay_out(whole.deployment, saved_draws(whole))[cells.index(record)]
    restore_local_parts(whole)
    narrowed, manifest = narrow(whole, cell, columns), describe(whole, record, cells)
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".export-") as scratch:
        _write_bundle(Path(scratch, "bundle"), whole, narrowed, manifest)
        target.mkdir(PRIVATE_FOLDER, exist_ok=True)
        for file in Path(scratch, "bundle").glob("[!.]*"):
            file.replace(target / file.name)
    return target


def _write_bundle(folder: Path, whole: Run, narrowed: Narrowed, manifest: Manifest) -> None:
    asked = next(model for model in whole.audit.models if model.title == manifest.cell.model)
    audit = narrowed.audit.model_copy(
        update={"models": (ModelSettings(model=asked.model, label=asked.label, answers_as=asked.answers_as),)}
    )
    deployment = asking_for(Deployment(audit, narrowed.cases), manifest.local_parts)
    extra = whole.store.plans()[-1].extra | {
        "tables": deployment.table_hashes,
        "method_version": METHOD_VERSION,
    }
    with Store.open(folder, write=True) as store:
        store.begin_plan(deployment.frozen, deployment.plan_hash, deployment.tables, extra)
        session = Session(deployment, store, Replay(Packing(store, whole, narrowed.origins).answer))
        session.save(MANIFEST_NOTE, manifest.model_dump(mode="json"))
        try:
            wait_for(ask_bundle(session, manifest))
            session.save(STOP_NOTE, False)
        except BudgetSpent as stop:
            session.save(STOP_NOTE, str(stop))
        if recount(session, manifest) != manifest.counts:
            raise SamefactsError(
                "Alone, this cell would not give the audit's counts. "
                "Its rule may read a column that has the name of another surface. "
                "If an earlier version of samefacts ran the audit, run it again first."
            )
        results = analyse(session, Calls())
        files = readable_files(session, manifest, results) | {
            "results.json": results.model_dump_json(indent=1)
        }
    for name, text in files.items():
        create(folder / name, text.encode(errors="backslashreplace"))
    if not reads_back_as(folder, narrowed.audit, narrowed.cases):
        raise SamefactsError("A setting or a case of this cell cannot be written to a bundle unchanged.")
