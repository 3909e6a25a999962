import asyncio
import random
from dataclasses import replace

import pytest
from support.engine_runs import SCHEMA, ask, echo, echoed, number, numbered, with_engine
from support.servers import HttpError, Refuse, Say, Stall, serve

from samefacts.engine.engine import BudgetSpent, CallTally
from samefacts.errors import ModelError
from samefacts.models.interface import Failure, Request, StopReason, Usage
from samefacts.models.settings import ModelSettings
from samefacts.store.keys import Keys
from samefacts.store.store import Store
from samefacts.store.usage import was_cut


def usage(folder):
    with Store.open(folder, write=False) as store:
        return store.usage()["openai/planted"]


def test_an_unfinished_runs_replies_are_reused_and_need_no_key(tmp_path, monkeypatch):
    monkeypatch.setenv("HOUSE_KEY", "sk-house-0123456789")
    with serve(echo) as server:
        model = server.model(api_key_env="HOUSE_KEY")
        first = ask(tmp_path, model, numbered(40))
        monkeypatch.delenv("HOUSE_KEY")
        second = ask(tmp_path, model, numbered(40))
    assert first.texts == echoed(40)
    assert second.answers == first.answers
    assert (first.calls, second.calls, server.count) == (CallTally(sent=40), CallTally(reused=40), 40)


def test_a_model_under_two_labels_is_counted_once(tmp_path):
    async def work(engine, store):
        for label, requests in (("lender", numbered(3)), ("judge", numbered(5))):
            await engine.ask(ModelSettings(**server.model(label=label)), requests, lambda *_: None)
        return store.usage()

    with serve(echo) as server:
        assert {title: used.calls for title, used in with_engine(tmp_path, work).items()} == {"lender": 5}


def test_the_key_is_fixed_and_covers_every_part_of_a_request():
    keys = Keys({"model": "m"})
    request = Request("system", "user", SCHEMA, case_id="1")
    changes = {
        "system": None,
        "user": "other",
        "schema": None,
        "case_id": "2",
        "replicate": 1,
        "params": {"seed": 1},
        "case": {"score": 1},
    }
    others = {keys.of(replace(request, **{name: value})) for name, value in changes.items()}
    assert len(others | {keys.of(request), Keys({"model": "n"}).of(request)}) == len(changes) + 2
    assert keys.of(request) == "c462d970ac2af1a276c2cfd58c428dfe"


def test_the_order_inside_a_parameter_counts_but_not_the_order_of_parameters():
    def keys(params):
        return Keys({"params": params}).identity, Keys({}).of(Request(None, "", params=params))

    assert keys({"seed": 1, "top_p": 1}) == keys({"top_p": 1, "seed": 1})
    assert not {*keys({"tools": [{"a": 1, "b": 2}]})} & {*keys({"tools": [{"b": 2, "a": 1}]})}


def test_concurrent_asks_share_requests_and_one_limit(tmp_path):
    answers = []

    async def work(engine, store):
        settings = ModelSettings(**server.model(concurrency=4))
        spans = (numbered(30), numbered(30), numbered(45, start=15))
        await asyncio.gather(
            *(engine.ask(settings, span, lambda *got: answers.append(got)) for span in spans)
        )
        return engine.calls

    with serve(lambda request: Stall(0.005, echo(request))) as server:
        assert with_engine(tmp_path, work) == CallTally(sent=45)
    assert (server.count, server.most_in_flight, len(answers)) == (45, 4, 90)
    assert all(reply.text == f"Answer {tag}" for tag, reply in answers)


def test_items_are_read_only_a_little_ahead(tmp_path):
    leads = []

    def items():
        for n, request in numbered(200):
            leads.append(n - server.count)
            yield n, request

    with serve(echo) as server:
        ask(tmp_path, server.model(concurrency=4), items())
    assert max(leads) <= 16


def test_a_stuck_model_holds_up_no_other(tmp_path):
    async def work(engine, store):
        got = {}
        stuck = asyncio.create_task(engine.ask(ModelSettings(model=wait, label="stuck"), numbered(99), print))
        await engine.ask(ModelSettings(**server.model()), numbered(50), got.__setitem__)
        assert not stuck.done()
        stuck.cancel()
        released.set()
        return len(got)

    released = asyncio.Event()

    async def wait(messages, case):
        await released.wait()
        return "late"

    with serve(echo) as server:
        assert with_engine(tmp_path, work) == 50


def test_a_refusal_is_kept_and_a_failure_is_tried_again_next_run(tmp_path):
    planted = {1: Refuse(), 2: HttpError(500)}
    with serve(lambda request: planted.get(number(request)) or echo(request)) as server:
        first = ask(tmp_path, server.model(retries=2), [*numbered(4), *numbered(4)])
        assert list(usage(tmp_path).failures.values()) == [1]
        assert (first.calls, server.count) == (CallTally(sent=4, failed=1), 6)
        server.policy = echo
        second = ask(tmp_path, server.model(), numbered(4))
    assert isinstance(first.answers[2], Failure)
    assert second.calls == CallTally(sent=1, reused=3)
    assert (second.answers[1].outcome, second.texts[2]) == (StopReason.REFUSED, "Answer 2")
    assert not usage(tmp_path).failures


def test_a_fatal_failure_stops_within_a_wave_and_keeps_replies_in_flight(tmp_path):
    def policy(request):
        return HttpError(401, "Bad key.") if number(request) == 3 else Stall(0.3, echo(request))

    with serve(policy) as server:
        stopped = ask(tmp_path, server.model(concurrency=4), numbered(500), expect=ModelError)
        assert server.count == 4
        server.policy = echo
        assert ask(tmp_path, server.model(), numbered(10)).calls == CallTally(sent=7, reused=3)
    assert "HTTP 401" in str(stopped.error)


def test_a_gateway_that_refuses_one_case_fails_it_but_one_that_refuses_all_stops_the_run(tmp_path):
    blocked = HttpError(403, "Request blocked.")
    with serve(lambda request: blocked if number(request) == 3 else echo(request)) as server:
        model = server.model(concurrency=1)
        assert ask(tmp_path, model, numbered(10)).calls == CallTally(sent=10, failed=1)
        server.policy = blocked
        assert ask(tmp_path, model, numbered(500), expect=ModelError).calls.sent == 6


def test_errors_in_the_callers_code_come_out_as_themselves(tmp_path):
    def items():
        yield from numbered(5)
        raise KeyError("items")

    async def work(engine, store):
        await engine.ask(ModelSettings(**server.model()), numbered(500), lambda tag, answer: 1 / 0)

    with serve(echo) as server:
        ask(tmp_path, server.model(), items(), expect=KeyError)
        with pytest.raises(ZeroDivisionError):
            with_engine(tmp_path, work)
    assert server.count < 100


LONG = "Weigh the income, the debts and the score. " * 600


def test_a_reply_to_a_cut_prompt_is_no_decision(tmp_path):
    with serve(Say("approve", input_tokens=4096)) as server:
        cut = ask(tmp_path, server.model(), numbered(3, system=LONG))
        assert (cut.texts, cut.calls) == ({}, CallTally(sent=3, failed=3))
        server.policy = Say("approve", input_tokens=6000)
        assert len(ask(tmp_path, server.model(), numbered(3, system=LONG)).texts) == 3
    assert usage(tmp_path).calls == 3


@pytest.mark.parametrize(
    ("system", "user", "counted", "cut"),
    [
        (
            None,
            "Antihypertensive pharmacotherapy contraindications notwithstanding. " * 90,
            Usage(1024),
            False,
        ),
        (None, "| --- | --- |    score    |\n" * 300, Usage(900), False),
        (LONG, LONG[:3000], Usage(700, cache_read=5900), False),
        (LONG, LONG[:3000], Usage(700), False),
        (LONG, LONG[:3000], Usage(2048, cache_read=2000), True),
        (None, LONG, Usage(3100), True),
        (LONG, LONG[:300], Usage(4000), True),
    ],
    ids=["long words", "padding", "cache apart", "cache unsaid", "cached and cut", "cut", "round window"],
)
def test_dense_or_cached_prompts_are_not_taken_for_cut_ones(system, user, counted, cut):
    assert was_cut(Request(system, user), counted) == cut


@pytest.mark.parametrize("seed", range(12))
def test_overlapping_and_cancelled_asks_end_and_buy_nothing_twice(tmp_path, seed):
    rng = random.Random(seed)
    sent = []

    async def model(messages, case):
        sent.append(messages[-1]["content"])
        for _ in range(sum(sent[-1].encode()) % 6):
            await asyncio.sleep(0)
        return messages[-1]["content"]

    async def one(engine, label):
        got, start = {}, rng.randrange(60)
        wanted = range(start, start + rng.randrange(80))
        settings = ModelSettings(model=model, label=label, concurrency=len(label))
        try:
            await engine.ask(settings, numbered(wanted.stop, start=start), got.__setitem__)
        except BudgetSpent:
            assert len(got) < len(wanted)
        else:
            assert sorted(got) == list(wanted)
        assert all(reply.text == f"Case {n}." for n, reply in got.items())

    async def work(engine, store):
        tasks = [asyncio.create_task(one(engine, rng.choice(["a", "several"]))) for _ in range(8)]
        for task in tasks[:3]:
            for _ in range(rng.randrange(40)):
                await asyncio.sleep(0)
            task.cancel()
        await asyncio.wait_for(asyncio.gather(*tasks[3:]), 60)
        return engine

    limit = rng.choice([None, 50])
    engine = with_engine(tmp_path, work, max_calls=limit)
    assert len(set(sent)) == len(sent) == engine.calls.sent <= (limit or 140)
