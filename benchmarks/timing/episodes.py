"""Five-step episodes beside single replies: their rate of calls, and their memory."""

from timing import audits
from timing.processes import command
from timing.server import serving

EPISODES = 20_000
_CONTEXTS = 10


def episodes(bench, folder):
    """The rates are of the client's CPU time, so that a shared machine does not move their ratio."""
    bench.table("Work", "Calls", "Calls a CPU second", "Seconds", "CPU seconds", "Peak MB")
    count, rates, peaks = bench.options.episodes, [], []
    with serving() as server:
        for name, task in (("Single replies", {}), ("Five-step episodes", {"tools": audits.TOOLS})):
            (own := folder / name).mkdir()
            n, before = count // 4 // _CONTEXTS, server.count
            audit = audits.pairs(own, server.model(), bench.seed, n=n, contexts=_CONTEXTS, task=task)
            ran, calls = command("run", audit), server.count - before
            assert calls == count * (5 if task else 1)
            rates.append(calls / ran.cpu)
            peaks.append(ran.megabytes)
            bench.row(f"{name}: {count:,}", f"{calls:,}", f"{rates[-1]:,.0f}", *ran.cells)
    size = (own / "audit-results/evidence.sqlite").stat().st_size
    print(f"\nThe episodes' evidence.sqlite: {size / 1e6:.0f} MB")
    bench.at_least("Episodes' rate of calls over single replies'", rates[1] / rates[0], 0.7, "{:.2f}×")
    bench.at_most(f"Peak memory of {count:,} five-step episodes", peaks[1], 500, "{:.0f} MB")
