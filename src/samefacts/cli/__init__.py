"""The command line: thin commands over the Python API, each importing what it needs when it runs."""

import atexit
import gc
import os
import signal
import sys
from types import FrameType
from typing import Annotated

import typer

from samefacts.cli import audits, sharing
from samefacts.cli.init import init
from samefacts.errors import SamefactsError

COULD_NOT_RUN = 2
INTERRUPTED = 130
# At the default of 700, looking for cycles among the requests in flight takes a seventh of a run's CPU time.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    help="Audit a language model before it decides loans, claims, trades or hires.",
    epilog="Exit codes: 0 holds or measured, 1 violation, 2 could not run, 3 inconclusive.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"samefacts {version('samefacts')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Declares the options that come before any command."""


for command in (
    audits.demo,
    init,
    audits.plan,
    audits.run,
    audits.report,
    sharing.view,
    audits.diff,
    audits.fix,
    sharing.export,
    sharing.verify,
    sharing.review,
):
    app.command()(command)


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # spares a last search for cycles as the process ends
    signal.signal(signal.SIGTERM, _as_ctrl_c)
    # A console or a pipe that is not UTF-8 must not turn a verdict into a crash.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    # Python's own exit code for an error is 1, which would read as a violation.
    try:
        app()
    except SamefactsError as error:
        _stop(str(error), COULD_NOT_RUN)
    except SystemExit as end:
        if end.code == INTERRUPTED:
            _stop("Stopped. Every reply is kept, and the same command continues.", INTERRUPTED)
        raise
    except Exception as error:
        if os.environ.get("SAMEFACTS_TRACEBACK"):
            sys.excepthook(type(error), error, error.__traceback__)
        message = f"samefacts failed with {type(error).__name__}: {error}"
        _stop(
            f"{message}\nEvery reply is kept. Set SAMEFACTS_TRACEBACK=1 to see where it happened.",
            COULD_NOT_RUN,
        )


def _as_ctrl_c(_: int, frame: FrameType | None) -> None:
    """A CI server or a container ends a job with SIGTERM. A background job has no Ctrl-C handler."""
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)


def _stop(message: str, code: int) -> None:
    print(message, file=sys.stderr)
    sys.exit(code)
