"""Shows a run's progress on standard error."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from samefacts.engine.budget import Ledger, dollars

_PLAIN_LINE_SECONDS = 15


class Progress:
    """A bar on a terminal, or an occasional plain line elsewhere. It only reads the engine's totals."""

    def __init__(self, *, enabled: bool = True, console: Console | None = None) -> None:
        self._console = console or Console(stderr=True, highlight=False)
        self._enabled = enabled

    def say(self, message: str) -> None:
        if self._enabled:
            self._console.print(Text(message), soft_wrap=True)

    @contextmanager
    def showing(self, ledger: Ledger) -> Iterator[None]:
        if not self._enabled:
            yield
            return
        pace = _Pace(ledger)
        live = self._console.is_terminal and not self._console.is_dumb_terminal
        with self._bar(ledger, pace) if live else self._lines(ledger, pace):
            yield
        if ledger.done:
            calls = ledger.calls
            counts = f"Calls: {calls.sent:,} sent, {calls.reused:,} reused, {calls.failed:,} failed"
            self.say(counts + _spend(ledger))

    def _bar(self, ledger: Ledger, pace: "_Pace") -> Live:
        def draw() -> Table:
            status = _status(ledger, pace)
            bar = ProgressBar(
                total=max(ledger.expected, ledger.done) + ledger.possible or None,
                completed=ledger.done,
                width=min(30, max(self._console.width - len(status) - 2, 5)),
            )
            row = Table.grid(padding=(0, 1))
            row.add_row(bar, Text(status, no_wrap=True, overflow="ellipsis"))
            return row

        return Live(get_renderable=draw, console=self._console, transient=True, redirect_stdout=False)

    @contextmanager
    def _lines(self, ledger: Ledger, pace: "_Pace") -> Iterator[None]:
        done = threading.Event()

        def report() -> None:
            while not done.wait(_PLAIN_LINE_SECONDS):
                self.say(_status(ledger, pace))

        thread = threading.Thread(target=report, name="samefacts-progress", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


class _Pace:
    """Times the run from its first call, since stored replies take no time."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._since = (time.monotonic(), 0)

    def seconds_an_item(self) -> float | None:
        ledger, now = self._ledger, time.monotonic()
        if not ledger.sent:
            self._since = (now, ledger.done)
        start, done_then = self._since
        return (now - start) / (ledger.done - done_then) if ledger.done > done_then else None


def _spend(ledger: Ledger) -> str:
    if ledger.unpriced:
        return (
            f", over {dollars(ledger.spent)} spent (some cost unknown)" if ledger.spent else ", cost unknown"
        )
    return f", {dollars(ledger.spent)} spent" if ledger.spent else ""


def _status(ledger: Ledger, pace: _Pace) -> str:
    least = max(ledger.expected, ledger.done)
    totals = dict.fromkeys((least, least + ledger.possible))
    calls = " to ".join(f"{total:,}" for total in totals)
    status = f"{ledger.done:,}/{calls} calls, {ledger.failed:,} failed{_spend(ledger)}"
    if (each := pace.seconds_an_item()) is None or max(totals) == ledger.done:
        return status
    left = " to ".join(str(timedelta(seconds=round((total - ledger.done) * each))) for total in totals)
    return f"{status}, {left} left"
