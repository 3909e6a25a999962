import io

import pytest
from rich.console import Console
from support.engine_runs import ask, echo, echoed, numbered
from support.servers import Raw, Say, Stall, in_turn, serve

from samefacts.engine.budget import RunOptions
from samefacts.engine.engine import BudgetSpent, CallTally
from samefacts.engine.progress import Progress
from samefacts.errors import InputError, ModelError
from samefacts.store.store import Store

PRICE = {"input": 10, "output": 100}


def one_cent(request):
    return Say(echo(request), input_tokens=500, output_tokens=50)


def test_max_calls_sends_exactly_that_many_and_the_same_call_continues(tmp_path):
    with serve(echo) as server:
        for done in (0, 20):
            asked = ask(tmp_path, server.model(), numbered(50), max_calls=20, expect=BudgetSpent)
            assert (asked.texts, asked.calls) == (echoed(done + 20), CallTally(sent=20, reused=done))
        assert ask(tmp_path, server.model(), numbered(50), max_calls=10).texts == echoed(50)
    assert server.count == 50


def test_a_spent_budget_still_gives_every_stored_reply(tmp_path):
    with serve(echo) as server:
        ask(tmp_path, server.model(), numbered(50, start=40))
        asked = ask(tmp_path, server.model(), numbered(50), max_calls=0, expect=BudgetSpent)
    assert sorted(asked.texts) == list(range(40, 50))


def test_max_cost_is_used_up_but_not_passed(tmp_path):
    with serve(one_cent) as server:
        model = server.model(price=PRICE, concurrency=64)
        stopped = ask(tmp_path, model, numbered(500), max_cost=0.255, expect=BudgetSpent)
    assert server.count == 25
    assert "--max-cost 0.255" in str(stopped.error)
    with Store.open(tmp_path, write=False) as store:
        usage = store.usage()["openai/planted"]
    assert (usage.calls, usage.tokens.input, usage.cost) == (25, 12_500, pytest.approx(0.25))


def test_a_budget_of_a_few_calls_is_used_too(tmp_path):
    with serve(one_cent) as server:
        ask(tmp_path, server.model(price=PRICE), numbered(50), max_cost=0.035, expect=BudgetSpent)
    assert server.count == 3


def test_an_unknown_price_refuses_max_cost_and_is_never_zero(tmp_path):
    with serve(one_cent) as server:
        refused = ask(tmp_path, server.model(), numbered(5), max_cost=1, expect=ModelError)
        assert ("price is unknown" in str(refused.error), server.count) == (True, 0)
        ask(tmp_path, server.model(), numbered(5))
    with Store.open(tmp_path, write=False) as store:
        assert store.usage()["openai/planted"].cost is None


@pytest.mark.parametrize(
    "counts", [(None, None), (0, 0), (1, 1), (500, 0), (-500, 50), (500, 10**30), (500, "many")]
)
def test_token_counts_that_cannot_be_right_stop_a_run_under_max_cost(tmp_path, counts):
    usage = dict(zip(("prompt_tokens", "completion_tokens"), counts, strict=True))
    body = {"choices": [{"message": {"content": "yes"}, "finish_reason": "stop"}], "usage": usage}
    with serve(Raw(body)) as server:
        refused = ask(tmp_path, server.model(price=PRICE), numbered(50), max_cost=1, expect=ModelError)
    assert ("no token counts" in str(refused.error), server.count, refused.texts) == (True, 1, {0: "yes"})


def test_calls_that_time_out_count_against_max_cost(tmp_path):
    with serve(in_turn(one_cent, Stall())) as server:
        model = server.model(price=PRICE, timeout=0.3)
        stopped = ask(tmp_path, model, numbered(50), max_cost=0.055, expect=BudgetSpent)
    assert ("timed out" in str(stopped.error), server.count) == (True, 5)


@pytest.mark.parametrize(
    "options",
    [{"max_cost": -1}, {"max_cost": float("nan")}, {"max_calls": -1}, {"batch": True, "scheduler": "x"}],
)
def test_senseless_options_are_refused(options):
    with pytest.raises(InputError):
        RunOptions(**options)


@pytest.mark.parametrize("terminal", [True, False])
@pytest.mark.parametrize(("price", "spend"), [(PRICE, "$0.20 spent"), (None, "cost unknown")])
def test_progress_ends_with_the_calls_and_spend(tmp_path, terminal, price, spend):
    screen = io.StringIO()
    progress = Progress(console=Console(file=screen, force_terminal=terminal, _environ={"TERM": "xterm"}))
    with serve(one_cent) as server:
        ask(tmp_path, server.model(price=price), numbered(20), progress=progress)
    assert screen.getvalue().endswith(f"Calls: 20 sent, 0 reused, 0 failed, {spend}\n")
    assert ("\x1b" in screen.getvalue()) == terminal
