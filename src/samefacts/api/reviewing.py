"""Having people check an audit: its judged pairs afterwards, or its twins beforehand."""

from pathlib import Path
from typing import Any

from samefacts.api.gathering import gather
from samefacts.api.loading import AllowedFiles, AuditInput, ModelChoices, announce, default_folder, load
from samefacts.audit.deployment import Deployment
from samefacts.comparisons.cells import Draw
from samefacts.comparisons.draws import Drawer
from samefacts.comparisons.rewriting import draw_cases, rewritten_text
from samefacts.engine.budget import RunOptions
from samefacts.engine.engine import BudgetSpent
from samefacts.errors import SamefactsError
from samefacts.results.sharing import ReviewResult, ReviewSheet, TwinReviewResult
from samefacts.runner.doubts import doubted
from samefacts.runner.run import Run
from samefacts.runner.session import Session
from samefacts.sharing import pair_review, twin_review
from samefacts.sharing.sheets import refuse_existing
from samefacts.store.records import Arm
from samefacts.store.store import Store

PAIRS_SAMPLE = 400
TWINS_SAMPLE = 100


def review(
    source: AuditInput,
    *,
    labels: str | Path | None = None,
    twins: bool = False,
    size: int | None = None,
    seed: int | None = None,
    sheet: str | Path | None = None,
    out: str | Path | None = None,
    cases: Any = None,
    models: ModelChoices = (),
    allow_files: AllowedFiles = (),
    progress: bool = True,
) -> ReviewSheet | ReviewResult | TwinReviewResult:
    """Write a sample for people to label or, given `labels`, report what they said.

    Args:
        source: A folder that `run` wrote or, with `twins`, an audit.
        labels: A sheet that has been filled in.
        twins: Review the twins. The audited model is not asked; a writer and its checker are.
        size: How many rows to draw: by default 400 pairs, or 100 twins.
        seed: The default is the audit's.
        sheet: The new .xlsx file. The default is `review.xlsx` or `twins.xlsx` in the output folder.
        out: With `twins`, as for `run`, which reuses the twins written there. So are `cases` and `models`.
        allow_files: With `twins`, as for `run`.
        progress: Show progress on standard error.

    Raises:
        InputError: The audit or the labels have faults.
        SamefactsError: The sheet already exists. It is never overwritten.
    """
    if size is not None and size < 1:
        raise SamefactsError(f"--size must be 1 or more, not {size}.")
    if twins and labels is not None:
        return twin_review.read_labels(Path(labels))
    if twins:
        deployment, origin = load(source, models=models, cases=cases, allow_files=allow_files)
        if not (deployment.audit.pairs and deployment.audit.pairs.surfaces) or deployment.log:
            raise SamefactsError(
                "This audit makes no twins: that needs `surfaces`, and cases in place of a log."
            )
        folder, size = Path(out or default_folder(origin)), size or TWINS_SAMPLE
        refuse_existing(path := Path(sheet or folder / "twins.xlsx"))
        if progress:
            announce(deployment, origin)
        draws, rewrites = _draw_twins(deployment, size, folder=origin.folder, out=folder, progress=progress)
        seed = deployment.audit.seed if seed is None else seed
        return twin_review.write_sample(Drawer(deployment), draws, rewrites, path, size=size, seed=seed)
    if not isinstance(source, str | Path) or Path(source).is_file():
        raise SamefactsError("Give the folder of a run, or add --twins to review an audit's twins.")
    if out or models or cases is not None:
        raise SamefactsError("--out and --model go with --twins. To name the new file, use --sheet.")
    with Store.open(source, write=False) as store:
        run = doubted(Run.of_latest_plan(store)).run
        if run.audit.task.slate:
            raise SamefactsError("One slate cannot show a violation, so slates have no review.")
        if labels is not None:
            return pair_review.read_labels(run, Path(labels))
        refuse_existing(path := Path(sheet or Path(source, "review.xlsx")))
        seed = run.audit.seed if seed is None else seed
        return pair_review.write_sample(run, path, size=size or PAIRS_SAMPLE, seed=seed)


def _draw_twins(
    deployment: Deployment, size: int, *, folder: Path, out: Path, progress: bool
) -> tuple[list[Draw], twin_review.Rewrites]:
    each = twin_review.cases_to_draw(deployment, size)
    draws, rewrites = Drawer(deployment).draws(each), twin_review.Rewrites()
    if not any(draw.unwritten for draw in draws):
        return draws, rewrites

    async def ask(session: Session) -> None:
        draws[:] = await draw_cases(session, each)
        for draw in draws:
            arm = Arm("pairs", "", draw.surface, draw.twin)
            for case in draw.cases:
                for surface, text in (rewritten_text(session, case, arm) or {}).items():
                    rewrites[surface, str(draw.twin), case] = text
        # Ending as a stopped run keeps `report` from taking the twins for a finished audit.
        raise BudgetSpent("Only the twins have been written. `samefacts run` does the audit.")

    gathered = gather(
        deployment, ask, folder=folder, out=out, options=RunOptions(), progress=progress, aside=True
    )
    if gathered.outage:
        raise gathered.outage
    return draws, rewrites
