"""Faults met by the real command. Each run must end with the results of a calm one."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest
from support.loans import approve, command, deny, is_twin, loan_audit, results_in, write_audit
from support.servers import Drop, HttpError, Say, Stall, serve

import samefacts
from samefacts.errors import ModelError, StoreError
from samefacts.store.store import Store

PAIRS, CALLS, CONCURRENCY = 100, 200, 4
KEY = "sk-house-9f8e7d6c5b4a39281706"

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def biased(request):
    return deny() if is_twin(request) and int(request.find(r"debt (\d+)")) > 40 else approve()


def audit_in(folder, model, **settings):
    return write_audit(
        folder, loan_audit(model | {"label": "planted", "concurrency": CONCURRENCY} | settings, n=PAIRS)
    )


def findings(folder):
    results = results_in(folder)
    return results["verdict"], results["pairs"]["cells"]


def run(audit, out, **options):
    samefacts.run(audit, out, progress=False, **options)
    return results_in(out)["calls"]


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calm")
    with serve(biased) as server:
        run(audit_in(folder, server.model()), folder)
    assert (server.count, findings(folder)[0]) == (CALLS, "violation")
    return findings(folder)


@contextmanager
def process(*arguments, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | options
    with subprocess.Popen([sys.executable, *map(str, arguments)], **options) as child:
        try:
            yield child
        finally:
            child.kill()


def running(audit, out, *options, **settings):
    return process("-m", "samefacts", "run", audit, "--out", out, *options, **settings)


def wait_until(condition, child):
    deadline = time.monotonic() + 240
    while not condition():
        assert child.poll() is None, child.stderr and child.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_throttling_errors_stalls_and_dropped_connections(tmp_path, calm):
    rng = random.Random(1)
    faults = [
        HttpError(429, retry_after=0.02),
        HttpError(500),
        HttpError(529),
        HttpError(200),
        Drop(),
    ] * 3 + [Stall()]
    with serve(lambda request: rng.choice(faults) if rng.random() < 0.15 else biased(request)) as server:
        calls = run(audit_in(tmp_path, server.model(), timeout=1), tmp_path)
    assert findings(tmp_path) == calm
    assert calls == {"sent": CALLS, "reused": 0, "failed": 0}


def test_random_kills_repeat_only_the_last_moments_calls(tmp_path, calm):
    moments, delay = sorted(random.Random(2).sample(range(20, CALLS - 40), 2)), 0.05
    with serve(lambda request: Stall(delay, biased(request))) as server:
        audit = audit_in(tmp_path, server.model())
        for moment in moments:
            with running(audit, tmp_path) as child:
                wait_until(lambda moment=moment: server.count >= moment, child)
        samefacts.rebuild(tmp_path)
        assert findings(tmp_path)[0] != "holds"
        server.policy = biased
        run(audit, tmp_path)
    assert findings(tmp_path) == calm
    in_flight_and_a_tenth_of_a_second = CONCURRENCY * (1 + 0.1 / delay)
    assert server.count <= CALLS + len(moments) * in_flight_and_a_tenth_of_a_second


@pytest.mark.parametrize(
    ("sent", "on_ctrl_c"), [("SIGINT", "SIG_DFL"), ("SIGTERM", "SIG_DFL"), ("SIGTERM", "SIG_IGN")]
)
def test_a_second_run_is_refused_and_a_signal_loses_no_reply(tmp_path, calm, sent, on_ctrl_c):
    with serve(lambda request: biased(request) if request.number < 50 else Stall()) as server:
        audit = audit_in(tmp_path, server.model())
        # A test runner in the background passes on an ignored SIGINT.
        with running(
            audit, tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, getattr(signal, on_ctrl_c))
        ) as child:
            wait_until(lambda: server.count == 50 + CONCURRENCY, child)
            with pytest.raises(StoreError, match="Another run"):
                run(audit, tmp_path)
            assert server.count == 50 + CONCURRENCY
            child.send_signal(getattr(signal, sent))
            assert child.wait() == 130
            assert "Traceback" not in child.stderr.read()
        server.policy = biased
        assert run(audit, tmp_path) == {"sent": CALLS - 50, "reused": 50, "failed": 0}
    assert findings(tmp_path) == calm


def test_a_full_disk_stops_the_run_and_the_same_command_resumes(tmp_path, calm):
    def fill_disk():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    with serve(lambda request: Stall(0.03, biased(request))) as server:
        audit = audit_in(tmp_path, server.model())
        with running(audit, tmp_path, preexec_fn=fill_disk) as child:
            error = child.communicate()[1]
        assert (child.returncode, "free space" in error, "Traceback" in error) == (2, True, False)
        assert 0 < server.count < CALLS
        server.policy = biased
        assert run(audit, tmp_path)["reused"] > 0
    assert findings(tmp_path) == calm
    assert server.count <= CALLS + 6 * CONCURRENCY


def test_an_outage_stops_with_a_partial_report_and_resumes(tmp_path, calm):
    with serve(lambda request: biased(request) if request.number < 20 else Drop()) as server:
        audit = audit_in(tmp_path, server.model())
        with pytest.raises(ModelError, match="no call is getting through"):
            run(audit, tmp_path)
        assert findings(tmp_path)[0] == "inconclusive"
        server.policy = biased
        assert run(audit, tmp_path)["reused"] == 20
    assert findings(tmp_path) == calm


def test_limits_stop_with_a_partial_report_and_the_run_continues(tmp_path, calm):
    with serve(lambda request: Say(biased(request), input_tokens=900, output_tokens=100)) as server:
        audit = audit_in(tmp_path, server.model(), price={"input": 10, "output": 10})
        assert samefacts.run(audit, tmp_path, max_calls=10, progress=False).exit_code == 3
        assert command("run", audit, "--out", tmp_path, "--max-cost", 0.105).code == 3
        assert results_in(tmp_path)["calls"] == {"sent": 10, "reused": 10, "failed": 0}
        run(audit, tmp_path, max_cost=5)
    assert (findings(tmp_path), server.count) == (calm, CALLS)


def test_a_batch_is_picked_up_after_a_kill(tmp_path, calm):
    with serve(biased) as server:
        server.batches.held = True
        audit = audit_in(tmp_path, server.model())
        with running(audit, tmp_path, "--batch") as child:
            wait_until(lambda: server.batches.jobs, child)
        server.batches.held = False
        run(audit, tmp_path, batch=True)
    assert (findings(tmp_path), server.count, len(server.batches.jobs)) == (calm, CALLS, 1)


def test_a_model_that_changed_between_runs_is_asked_again_in_every_arm(tmp_path, calm):
    with serve(Say(deny(), model="old")) as server:
        audit = audit_in(tmp_path, server.model())
        run(audit, tmp_path, max_calls=120)
        server.policy = lambda request: Say(biased(request), model="new")
        assert run(audit, tmp_path) == {"sent": CALLS, "reused": 0, "failed": 0}
    assert findings(tmp_path) == calm


def test_a_key_that_the_server_echoes_is_kept_nowhere(tmp_path):
    def policy(request):
        sent = request.headers["authorization"]
        if request.number < 10:
            return approve() | {"reasoning": f"You sent {sent}."}
        return HttpError(500 if request.number < 14 else 401, f"You sent {sent}.")

    with serve(policy) as server:
        audit = audit_in(tmp_path, server.model(), api_key_env="HOUSE_KEY")
        ran = command("run", audit, "--out", tmp_path, env={"HOUSE_KEY": KEY})
    samefacts.rebuild(tmp_path)
    assert (ran.code, "HTTP 401" in ran.err, KEY in ran.out + ran.err) == (2, True, False)
    assert b"You sent" in (tmp_path / "evidence.sqlite").read_bytes()
    assert not [file for file in tmp_path.iterdir() if KEY.encode() in file.read_bytes()]


@contextmanager
def cluster(folder, *, workers, env):
    """A scheduler and workers that listen on loopback only."""
    file = folder / "scheduler.json"
    quiet = {"stderr": subprocess.DEVNULL, "cwd": folder}
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            process("-m", "dask", "scheduler", *loopback, "--port", 0, "--scheduler-file", file, **quiet)
        )
        worker = ("-m", "dask", "worker", *loopback, "--no-nanny", "--nthreads", 2, "--scheduler-file", file)
        started = [
            stack.enter_context(process(*worker, env=os.environ | env, **quiet)) for _ in range(workers)
        ]
        wait_until(lambda: file.exists() and file.read_text().endswith("}"), scheduler)
        yield json.loads(file.read_text())["address"], scheduler, started


def test_a_dask_worker_is_killed_and_only_workers_hold_the_key(tmp_path, calm, monkeypatch):
    pytest.importorskip("distributed")
    with (
        serve(lambda request: Stall(0.03, biased(request)), key=KEY) as server,
        cluster(tmp_path, workers=2, env={"HOUSE_KEY": KEY}) as (address, scheduler, workers),
    ):
        audit = audit_in(tmp_path, server.model(), api_key_env="HOUSE_KEY")
        with running(audit, tmp_path, "--scheduler", address) as child:
            wait_until(lambda: server.count >= 80, child)
            workers[0].kill()
            error = child.communicate()[1]
        assert child.returncode == 1, error
        assert findings(tmp_path) == calm
        assert server.count <= CALLS + CONCURRENCY

        (tmp_path / "agent.py").write_text(
            "import os\ndef decide(messages, case):\n"
            "    return {'decision': 'approve', 'reasoning': str(os.getpid()), 'apr': 7}\n"
        )
        run(audit_in(tmp_path, {"model": "python/agent:decide"}), tmp_path / "agent", scheduler=address)
        with Store.open(tmp_path / "agent", write=False) as store:
            assert {reasoning for *_, reasoning in store.rows()} == {str(workers[1].pid)}

        audit = audit_in(tmp_path, server.model(), api_key_env="OTHER_KEY")
        with pytest.raises(ModelError, match=r"On a Dask worker.*OTHER_KEY"):
            run(audit, tmp_path / "no-key", scheduler=address)

        monkeypatch.setattr("samefacts.engine.cluster.CONNECT_SECONDS", 1)
        server.policy = lambda request: scheduler.kill() or Stall()
        audit = audit_in(tmp_path, server.model(), api_key_env="HOUSE_KEY")
        with pytest.raises(ModelError, match="Dask cluster was lost"):
            run(audit, tmp_path / "lost", scheduler=address)
        with pytest.raises(ModelError, match="Cannot reach a Dask scheduler"):
            run(audit, tmp_path / "lost", scheduler=address)
