"""The commands that hand evidence to other people."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import samefacts
from samefacts.cli.options import AllowFile, Models, RunFolder


def view(
    folder: RunFolder,
    port: Annotated[
        int | None, Option(metavar="N", min=0, max=65535, help="The port to listen on. Default: a free one.")
    ] = None,
    browser: Annotated[bool, Option(help="Open a browser, or only print the address.")] = True,
) -> None:
    """Browse every pair and transcript of a run, even while it is going. Ctrl-C ends it."""
    from samefacts.viewer.server import serve

    serve(folder, port=port or 0, browser=browser)


def export(
    folders: Annotated[
        list[Path], Argument(metavar="DIR", help="A folder that `run` wrote. --figures takes several.")
    ],
    cell: Annotated[
        list[str] | None,
        Option(metavar="WHICH", help="A number, or names such as rule=qualified,twin=D. Omit it for a list."),
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder to write. Default: in DIR.")] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Also keep this column, for a Python model. Repeatable."),
    ] = None,
    table: Annotated[
        Path | None, Option(metavar="FILE", help="Write every decision to this .csv or .parquet file.")
    ] = None,
    failures: Annotated[
        Path | None, Option(metavar="FILE", help="Write every failing pair to this .xlsx workbook.")
    ] = None,
    figures: Annotated[
        bool,
        Option(
            "--figures",
            help="Write the papers' tables and figures as CSV, LaTeX and SVG. Several runs are compared.",
        ),
    ] = False,
) -> None:
    """Write a cell as a bundle that others can verify, every decision, the failing pairs, or figures."""
    path = samefacts.export(
        folders, out, cell=cell, columns=column or (), table=table, failures=failures, figures=figures
    )
    print(f"Wrote {path}.")
    if figures:
        print("Its index.txt says what each file is.")
    elif table is None and failures is None:
        name = shlex.quote(str(path))
        print(
            "It holds your prompt and the cell's cases. Its README.txt gives the result.\n"
            f"Check it:  samefacts verify {name}\n"
            f"Repeat it: samefacts run {name} --model PROVIDER/NAME"
        )


def verify(folder: Annotated[Path, Argument(metavar="DIR", help="A bundle, or a run's folder.")]) -> None:
    """Recompute a bundle or a run from its evidence. Exits 0 if all matches, and 1 on a mismatch."""
    from samefacts.sharing.printing import print_verification

    print_verification(found := samefacts.verify(folder))
    raise Exit(found.exit_code)


def review(
    source: Annotated[Path, Argument(metavar="DIR", help="A run's folder or, with --twins, an audit file.")],
    labels: Annotated[Path | None, Option(metavar="FILE", help="Read back a labelled sheet.")] = None,
    twins: Annotated[bool, Option("--twins", help="Review twins. The audited model is not asked.")] = False,
    size: Annotated[int | None, Option(metavar="N", help="Rows to draw. Default: 400, or 100 twins.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Default: the audit's seed.")] = None,
    sheet: Annotated[Path | None, Option(metavar="FILE", help="The .xlsx file to write.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="With --twins: the folder `run` will use.")
    ] = None,
    model: Models = None,
    allow_file: AllowFile = None,
) -> None:
    """Write a blind sample for people to label, or report how their labels agree with the audit."""
    from samefacts.sharing.printing import print_review

    result = samefacts.review(
        source,
        labels=labels,
        twins=twins,
        size=size,
        seed=seed,
        sheet=sheet,
        out=out,
        models=model or (),
        allow_files=allow_file or (),
    )
    print_review(result, shlex.join(["samefacts", "review", str(source), *["--twins"] * twins]))
