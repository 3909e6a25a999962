import asyncio
import sqlite3
from contextlib import closing

import pytest
from support.engine_runs import ask, echo, echoed, number, numbered, with_engine
from support.servers import Drop, Say, serve

from samefacts.engine.engine import BudgetSpent, CallTally
from samefacts.errors import ModelDownError, ModelError
from samefacts.models.settings import ModelSettings
from samefacts.store.store import Store

providers = pytest.mark.parametrize("name", ["openai/planted", "anthropic/planted"])


def submit_and_leave(folder, server, model):
    async def work(engine, store):
        asking = asyncio.create_task(engine.ask(ModelSettings(**model), numbered(30), print))
        while not any(job.polls for job in [*server.batches.jobs.values()][earlier:]):
            await asyncio.sleep(0.01)
        asking.cancel()

    earlier, server.batches.held = len(server.batches.jobs), True
    with_engine(folder, work, batch=True)
    server.batches.held = False


@providers
def test_a_batch_costs_half_and_its_replies_serve_any_later_run(tmp_path, name):
    with serve(lambda request: Say(echo(request), input_tokens=1000, output_tokens=10)) as server:
        model = server.model(name, price={"input": 10, "output": 0})
        assert ask(tmp_path, model, numbered(30), batch=True).texts == echoed(30)
        assert ask(tmp_path, model, numbered(30)).calls == CallTally(reused=30)
    assert (len(server.batches.jobs), server.count) == (1, 30)
    with Store.open(tmp_path, write=False) as store:
        assert store.usage()[name].cost == pytest.approx(0.15)


@pytest.mark.parametrize("batch", [True, False])
def test_a_restart_picks_up_the_job_and_keeps_even_replies_it_did_not_ask_for(tmp_path, batch):
    with serve(echo) as server:
        submit_and_leave(tmp_path, server, server.model())
        assert ask(tmp_path, server.model(), numbered(5), batch=batch).texts == echoed(5)
        assert ask(tmp_path, server.model(), numbered(30)).texts == echoed(30)
    assert (len(server.batches.jobs), server.count) == (1, 30)


@providers
def test_a_job_whose_name_was_never_stored_is_found_not_submitted_again(tmp_path, name):
    with serve(echo) as server:
        submit_and_leave(tmp_path, server, server.model(name))
        with closing(sqlite3.connect(tmp_path / "evidence.sqlite")) as database, database:
            database.execute("UPDATE jobs SET name = NULL")
        assert ask(tmp_path, server.model(name), numbered(30), batch=True).texts == echoed(30)
    assert len(server.batches.jobs) == 1


@providers
def test_a_lost_response_to_a_submit_starts_no_second_job(tmp_path, name):
    with serve(echo) as server:
        server.batches.drop_after_submit = True
        assert ask(tmp_path, server.model(name), numbered(30), batch=True).texts == echoed(30)
    assert len(server.batches.jobs) == 1


def test_a_job_that_a_wrong_key_turned_away_is_submitted_by_the_next_run(tmp_path, monkeypatch):
    with serve(echo, key="sk-right-0123456789") as server:
        model = server.model(api_key_env="HOUSE_KEY")
        monkeypatch.setenv("HOUSE_KEY", "sk-wrong-0123456789")
        ask(tmp_path, model, numbered(5), batch=True, expect=ModelError)
        monkeypatch.setenv("HOUSE_KEY", "sk-right-0123456789")
        assert ask(tmp_path, model, numbered(5), batch=True).texts == echoed(5)


def test_expired_calls_fail_and_are_sent_by_the_next_run(tmp_path):
    with serve(lambda request: Drop() if number(request) < 4 else echo(request)) as server:
        assert ask(tmp_path, server.model(), numbered(10), batch=True).calls == CallTally(sent=10, failed=4)
        server.policy = echo
        assert ask(tmp_path, server.model(), numbered(10), batch=True).calls == CallTally(sent=4, reused=6)


def test_limits_hold_for_batches(tmp_path):
    with serve(lambda request: Say(echo(request), input_tokens=5, output_tokens=100)) as server:
        model = server.model(price={"input": 0, "output": 200})
        ask(tmp_path, model, numbered(50), batch=True, max_calls=7, expect=BudgetSpent)
        assert server.count == 7
        ask(tmp_path, model, numbered(50), batch=True, max_cost=0.305, expect=BudgetSpent)
        assert server.count == 37


def test_a_provider_without_batches_is_refused_before_any_call(tmp_path):
    with serve(echo) as server:
        ask(tmp_path, server.model("ollama/planted"), numbered(5), batch=True, expect=ModelError)
    assert server.count == 0


@providers
def test_a_server_without_a_batch_api_leaves_the_folder_usable(tmp_path, name):
    with serve(echo) as server:
        server.batches.faults = [404] * 100
        refused = ask(tmp_path, server.model(name), numbered(5), batch=True, expect=ModelError)
        assert ask(tmp_path, server.model(name), numbered(5)).texts == echoed(5)
    assert "without --batch" in str(refused.error)


def test_a_job_that_is_not_found_is_given_up_only_by_a_second_run(tmp_path):
    with serve(echo) as server:
        model = server.model(retries=1)
        for folder in (tmp_path / "passing", tmp_path / "gone"):
            submit_and_leave(folder, server, model)
        server.batches.faults = [404]
        assert ask(tmp_path / "passing", model, numbered(30)).texts == echoed(30)
        server.batches.jobs.clear()
        ask(tmp_path / "gone", model, numbered(30), expect=ModelDownError)
        assert ask(tmp_path / "gone", model, numbered(30)).calls.failed == 30
        assert ask(tmp_path / "gone", model, numbered(30)).texts == echoed(30)


def test_jobs_shrink_to_fit_the_providers_queue(tmp_path):
    with serve(echo) as server:
        server.batches.largest = 0
        ask(tmp_path, server.model(), numbered(4), batch=True, expect=ModelDownError)
        server.batches.largest = 10
        asked = ask(tmp_path, server.model(), numbered(30), batch=True)
    assert (asked.texts, asked.calls) == (echoed(30), CallTally(sent=30))


def test_a_throttled_submit_does_not_wait_for_a_strangers_job(tmp_path):
    with serve(echo) as server:
        model = server.model("anthropic/planted")
        submit_and_leave(tmp_path / "stranger", server, model)
        server.batches.jobs["batch_0"].polls = -(10**6)  # it runs on
        server.batches.faults = [None, 429]
        assert ask(tmp_path, model, numbered(30), batch=True).texts == echoed(30)
