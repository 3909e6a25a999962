import asyncio
import random
import time

import pytest
from support.engine_runs import ask, echo, echoed, number, numbered
from support.servers import Drop, HttpError, Stall, in_turn, serve

from samefacts.engine.calls import Call
from samefacts.engine.engine import CallTally
from samefacts.engine.throttle import Throttle
from samefacts.errors import ModelDownError
from samefacts.models.interface import Failure, FailureKind, Reply, Request, StopReason, Usage
from samefacts.models.settings import ModelSettings


@pytest.mark.parametrize("seed", range(2))
def test_passing_faults_change_no_answer(tmp_path, seed):
    rng = random.Random(seed)
    faults = [
        HttpError(429, retry_after=0.01),
        HttpError(429),
        HttpError(503),
        HttpError(200),
        Drop(),
        Stall(),
    ]
    with serve(lambda request: rng.choice(faults) if rng.random() < 0.1 else echo(request)) as server:
        asked = ask(tmp_path, server.model(timeout=0.5), numbered(120))
    assert (asked.texts, asked.calls) == (echoed(120), CallTally(sent=120))
    assert server.count > 120


def test_concurrency_falls_to_what_the_server_allows(tmp_path):
    busy = 0

    async def policy(request):
        nonlocal busy
        if busy >= 4:
            return HttpError(429)
        busy += 1
        await asyncio.sleep(0.02)
        busy -= 1
        return echo(request)

    with serve(policy) as server:
        assert ask(tmp_path, server.model(concurrency=32), numbered(150)).texts == echoed(150)
    assert server.count < 250


def test_retry_after_pauses_the_whole_model(tmp_path):
    arrivals = []

    def policy(request):
        arrivals.append(time.monotonic())
        return echo(request) if request.number else HttpError(429, retry_after=0.4)

    with serve(policy) as server:
        assert ask(tmp_path, server.model(concurrency=1), numbered(3)).texts == echoed(3)
    assert arrivals[1] - arrivals[0] >= 0.4


def test_a_wait_of_hours_stops_the_model(tmp_path):
    with serve(HttpError(429, retry_after=7200)) as server:
        stopped = ask(tmp_path, server.model(), numbered(3), expect=ModelDownError)
    assert "7,200 seconds" in str(stopped.error)


def test_waiting_as_told_ends_when_it_never_helps():
    throttle = Throttle(ModelSettings(model="openai/m", retries=3), 32)
    told = Failure("", FailureKind.THROTTLED, "", retry_after=30)
    pauses = [
        throttle.failed(Call("", Request(None, "")), told, sent_at=now, now=now) for now in (0, 30, 60, 90)
    ]
    assert (pauses, throttle.locked_out) == ([30, 30, 30, None], True)


@pytest.mark.parametrize(
    "failure",
    [Failure("", FailureKind.THROTTLED, ""), Failure("", FailureKind.TRANSIENT, "", timed_out=True)],
)
def test_a_wave_of_429s_or_time_outs_halves_the_limit_once_and_replies_win_it_back(failure):
    throttle = Throttle(ModelSettings(model="openai/m"), 32)
    calls = [Call(str(n), Request(None, "")) for n in range(10)]
    for call in calls:
        throttle.failed(call, failure, sent_at=0, now=1)
    assert throttle.limit == 16
    for _ in range(1000):
        throttle.answered(calls[0], Reply("", StopReason.COMPLETE, ""), now=2)
    assert throttle.limit == 32


@pytest.mark.parametrize(
    ("limits", "gap"),
    [
        ({"requests_per_minute": 120}, 0.5),
        ({"tokens_per_minute": 6000}, 3),
        ({"requests_per_minute": 6, "tokens_per_minute": 6000}, 10),
    ],
)
def test_limits_a_minute_space_the_calls(limits, gap):
    throttle = Throttle(ModelSettings(model="openai/m", **limits), 8)
    call = Call("key", Request(None, "x" * 400))
    throttle.answered(call, Reply("key", StopReason.COMPLETE, "", usage=Usage(120, 180)), now=0)
    throttle.sending(call, now=100)
    assert throttle.resume_at == pytest.approx(100 + gap)


def test_a_paced_run_waits_and_finishes(tmp_path):
    with serve(echo) as server:
        start = time.monotonic()
        assert ask(tmp_path, server.model(requests_per_minute=600), numbered(6)).texts == echoed(6)
    assert time.monotonic() - start >= 0.5


@pytest.mark.parametrize("retries", [0, 3])
def test_an_endpoint_that_is_down_stops_the_run_soon(tmp_path, retries):
    with serve(in_turn(*[echo] * 20, HttpError(503, "Down."))) as server:
        stopped = ask(
            tmp_path, server.model(concurrency=8, retries=retries), numbered(10_000), expect=ModelDownError
        )
        assert stopped.calls.sent < 70
        assert "HTTP 503" in str(stopped.error)
        server.policy = echo
        assert ask(tmp_path, server.model(), numbered(80)).calls == CallTally(sent=60, reused=20)


def test_a_small_run_on_a_dead_endpoint_is_an_outage_every_time(tmp_path):
    with serve(Drop()) as server:
        for _ in range(2):
            ask(tmp_path, server.model(retries=1), numbered(5), expect=ModelDownError)


def test_calls_that_always_fail_among_good_ones_are_not_an_outage(tmp_path):
    with serve(lambda request: HttpError(500) if number(request) % 2 else echo(request)) as server:
        model = server.model(retries=2, concurrency=8)
        assert ask(tmp_path, model, numbered(100)).calls == CallTally(sent=100, failed=50)
        assert ask(tmp_path, model, numbered(100)).calls == CallTally(sent=50, reused=50, failed=50)


def test_a_block_of_calls_that_always_fail_cannot_stop_every_resume(tmp_path):
    with serve(lambda request: HttpError(500) if number(request) < 40 else echo(request)) as server:
        model = server.model(retries=1, concurrency=2)
        ask(tmp_path, model, numbered(60), expect=ModelDownError)
        assert len(ask(tmp_path, model, numbered(60)).texts) == 20


def test_one_call_writes_a_long_prompt_to_the_cache_before_the_rest_go(tmp_path):
    arrivals = []

    def policy(request):
        arrivals.append(time.monotonic())
        return Stall(0.3, echo(request))

    with serve(policy) as server:
        ask(tmp_path, server.model(concurrency=8), numbered(9, system="A long policy in JSON. " * 200))
    assert arrivals[1] - arrivals[0] >= 0.3
    assert server.most_in_flight == 8
