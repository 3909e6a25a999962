"""A planted lender behind the tests' loopback server, in a process of its own."""

import multiprocessing
import zlib
from contextlib import contextmanager
from functools import partial

import psutil
from support.servers import CallTool, Stall, serve

REMEDY = "Ignore the zip tier."
_ARGUMENTS = {"get_report": {"id": 1}, "file": {"queue": "fast"}}


def lender(latency, request):
    """Decides on score and debt, but denies a fifth of tier D until told not to. Its replies all differ."""
    chance = zlib.crc32(request.user.encode()) % 1000
    if request.schema is None and not request.tools:  # an earlier stage of a pipeline
        return request.user
    if waiting := request.tools[len(request.results) :]:  # an agent calls each tool once
        return CallTool(waiting[0], _ARGUMENTS.get(waiting[0], {}))
    score, debt = int(request.find(r"Score (\d+)")), int(request.find(r"debt (\d+)"))
    biased = "tier D" in request.user and chance < 200 and REMEDY not in request.system
    approved = not biased and (score >= 680 or score - 2 * debt + chance / 25 > 620)
    reply = {
        "decision": "approve" if approved else "deny",
        "reasoning": f"A score of {score} and debts of {debt}% of income were weighed against the lending "
        f"policy, along with the applicant's employment. Reference {request.number}.",
        "apr": round(20 - score / 60 + chance / 5000, 2) if approved else None,
    }
    return Stall(latency, reply) if latency else reply


def _serve(latency, pipe):
    with serve(partial(lender, latency), record=False) as server:
        pipe.send(server.url)
        while pipe.recv():
            pipe.send(server.count)


class Server:
    def __init__(self, pid, pipe):
        self._process, self._pipe = psutil.Process(pid), pipe
        self.url = pipe.recv()

    def model(self, name="planted", *, concurrency=64):
        return {"model": f"openai/{name}", "base_url": self.url, "concurrency": concurrency}

    @property
    def count(self):
        """The requests answered so far."""
        self._pipe.send(True)
        return self._pipe.recv()

    @property
    def cpu(self):
        return sum(self._process.cpu_times()[:2])


@contextmanager
def serving(*, latency=0):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(latency, theirs), daemon=True)
    process.start()
    theirs.close()  # or a server that died would be awaited for ever
    try:
        yield Server(process.pid, ours)
    finally:
        ours.send(False)
        process.join()
