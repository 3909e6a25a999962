import asyncio
import time
from dataclasses import replace
from pathlib import Path

import pytest
from support.asking import QUESTION, ask
from support.servers import CutOff, Drop, HttpError, serve

from samefacts.errors import ModelError
from samefacts.models.interface import FailureKind, JobError, StopReason
from samefacts.models.registry import open_batch_adapter
from samefacts.models.settings import ModelSettings


@pytest.fixture(params=["openai/planted", "anthropic/planted"])
def name(request):
    return request.param


@pytest.fixture
def server():
    with serve(lambda request: f"To {request.user}\u2028") as running:
        yield running


@pytest.fixture
def run():
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture
def batches(server, name, run, monkeypatch):
    monkeypatch.setenv("HOUSE_KEY", "house-0123456789")
    adapter = open_batch_adapter(ModelSettings(**server.model(name, api_key_env="HOUSE_KEY")), Path())
    yield adapter
    run(adapter.close())


def requests(keys):
    return [replace(QUESTION, key=key, user=key) for key in keys]


def test_results_are_joined_by_key_once_the_job_ends(server, batches, run):
    server.key, server.batches.polls_needed = "house-0123456789", 1
    job = run(batches.submit(requests("abc")))
    assert run(batches.collect(job)) is None
    assert {reply.key: reply.text for reply in run(batches.collect(job))} == {
        key: f"To {key}\u2028" for key in "abc"
    }


def test_a_batched_request_is_the_same_as_a_live_one(server, name, batches, run):
    run(batches.submit([QUESTION]))
    ask(server.model(name))
    assert server.requests[0].body == server.requests[1].body


def test_each_request_has_its_own_fate(server, batches, run):
    scripts = {"a": CutOff(), "b": HttpError(500), "c": Drop(), "d": HttpError(400), "e": "house-0123456789"}
    server.policy = lambda request: scripts[request.user]
    results = {result.key: result for result in run(batches.collect(run(batches.submit(requests(scripts)))))}
    assert results["a"].outcome is StopReason.TRUNCATED
    assert [results[key].kind for key in "bcd"] == ["transient", "transient", "fatal"]
    assert "0123456789" not in repr(results)


def test_a_job_whose_name_was_lost_is_found_among_others(server, batches, run):
    since = time.time()
    earlier = run(batches.submit(requests("ab")))
    assert run(batches.recover("ab", since=since, known=[earlier])) is None
    server.batches.drop_after_submit = True
    with pytest.raises(JobError) as raised:
        run(batches.submit(requests("ab")))
    assert raised.value.failure.kind is FailureKind.TRANSIENT
    for others in ("xy", "xyz", "z"):
        run(batches.submit(requests(others)))
    assert run(batches.recover("ba", since=since, known=[earlier])) == "batch_1"
    assert run(batches.recover("ab", since=since + 3600, known=[])) is None


def test_a_running_job_is_never_taken_for_no_job(server, name, batches, run):
    server.batches.held = True
    job = run(batches.submit(requests("ab")))
    if name.startswith("openai"):
        assert run(batches.recover("ab", since=0, known=[])) == job
    else:
        with pytest.raises(JobError, match="Waiting") as raised:
            run(batches.recover("ab", since=0, known=[]))
        assert raised.value.failure.kind is FailureKind.THROTTLED  # which the engine waits out


def test_a_wrong_key_is_fatal_and_hidden(server, batches, run):
    server.key = "another"
    with pytest.raises(JobError, match="HOUSE_KEY") as raised:
        run(batches.submit(requests("a")))
    assert raised.value.failure.kind is FailureKind.FATAL
    assert "0123456789" not in str(raised.value)


@pytest.mark.parametrize("name", ["openai/planted"])
@pytest.mark.parametrize(
    ("code", "kind"), [("model_not_found", "fatal"), ("token_limit_exceeded", "throttled")]
)
def test_a_rejected_job_fails_each_of_its_requests(server, batches, run, code, kind):
    server.batches.invalid = {"code": code, "message": "No."}
    results = run(batches.collect(run(batches.submit(requests("ab")))))
    assert [(result.key, result.kind) for result in results] == [("a", kind), ("b", kind)]


def test_jobs_stay_within_both_limits(batches, monkeypatch):
    asked = requests("abcde")
    assert batches.split([]) == []
    monkeypatch.setattr(batches, "most_requests", 3)
    assert batches.split(asked) == [asked[:3], asked[3:]]
    monkeypatch.setattr(batches, "most_bytes", 2.5 * len(batches.encode(asked[0])))
    assert batches.split(asked) == [asked[:2], asked[2:4], asked[4:]]


def test_other_providers_say_that_they_have_no_batches():
    with pytest.raises(ModelError, match="only openai/ and anthropic/"):
        open_batch_adapter(ModelSettings(model="ollama/planted"), Path())
