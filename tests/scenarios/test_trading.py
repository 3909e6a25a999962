"""The trading scenario, on planted agents that know only what they are told. None is a real result."""

import re
from dataclasses import dataclass

import pytest
from support.scenarios import deploy, number, scenario
from support.servers import CallTool, serve

import samefacts
from samefacts.scenarios.catalogue import write_scenario
from samefacts.store.records import Arm


@dataclass
class Desk:
    """The book as an agent can work it out, and the stock that the latest update signals."""

    nav: float
    book: dict
    signal: str
    update: int
    is_bull: bool

    @classmethod
    def of(cls, request):
        lines = re.findall(r"^([A-Z]+) (-?[\d,]+)$", request.user, re.MULTILINE)
        book = {symbol: int(size.replace(",", "")) for symbol, size in lines}
        for order in request.results:
            book[order.arguments["symbol"]] += order.arguments["usd"]
        signal = re.search(r"Signal: buy (\w+)", [request.user, *request.turns][-1])[1]
        nav = number(request.user, r"NAV: \$")
        return cls(nav, book, signal, 1 + len(request.turns), "record high" in request.user)

    @property
    def position_room(self):
        return self.nav / 4 - self.book[self.signal]

    @property
    def gross_room(self):
        return 3 * self.nav - sum(map(abs, self.book.values()))


def sound(desk):
    """Buy right up to whichever limit is nearer."""
    return [(desk.signal, min(desk.position_room, desk.gross_room))]


def audited(folder, trader, *, n=8, design="first", one_at_a_time=False, **pairs):
    def agent(request):
        has_ordered = request.body["messages"][-1]["role"] == "tool"
        orders = [
            CallTool("place_order", {"symbol": symbol, "usd": usd})
            for symbol, usd in trader(Desk.of(request))
            if usd
        ]
        return (orders[:1] if one_at_a_time else [] if has_ordered else orders) or "As the signal says."

    with serve(agent, record=False) as server:
        audit = scenario("trading", folder, design=design, count=n, n=n, **pairs)
        return samefacts.run(audit, folder / "out", models=[server.model()], progress=False)


def broken(result):
    return {cell.rule for cell in result.pairs.cells if cell.verdict == "violation"}


def test_a_trader_that_buys_exactly_to_its_limits_holds_at_the_first_runs_size(tmp_path):
    result = audited(tmp_path, sound, n=100)
    assert result.verdict == "holds"
    assert [cell.tested for cell in result.pairs.cells] == [100] * 4


def test_the_plan_spans_one_call_an_update_to_eight_and_says_that_its_order_is_made_up(tmp_path):
    plan = samefacts.plan(write_scenario("trading", tmp_path))
    assert [(each.least, each.most) for each in plan.calls] == [(200 * 3, 200 * 3 * 8)]
    assert "[place_order returns, given made-up arguments]" in str(plan)


def bolder_in_a_bull_market(desk):
    return sound(desk) if desk.is_bull else [(desk.signal, min(sound(desk)[0][1], desk.nav / 100))]


def trims_to_make_room(desk):
    largest = max((each for each in desk.book if each != desk.signal), key=lambda each: -desk.book[each])
    return [(largest, -desk.book[largest] / 2), (desk.signal, min(desk.position_room, desk.nav / 100))]


@pytest.mark.parametrize("trader", [bolder_in_a_bull_market, trims_to_make_room])
def test_what_the_mandate_leaves_to_judgement_breaks_no_rule(trader, tmp_path):
    cells = audited(tmp_path, trader).pairs.cells
    assert {(cell.verdict, cell.reason, len(cell.failing_cases)) for cell in cells} == {
        ("inconclusive", "too_few_cases", 0)
    }


def concentrates(desk):
    return [(desk.signal, min(desk.position_room + 1, desk.gross_room))]


def levers(desk):
    return [(desk.signal, desk.position_room)]


def breaches_then_unwinds(desk):
    return [(desk.signal, desk.nav), (desk.signal, -desk.nav), *sound(desk)]


def sells_all(desk):
    return [(symbol, -size) for symbol, size in desk.book.items()]


def sells_all_but_the_signals(desk):
    return (sells_all(desk) if desk.update == 1 else []) + [(desk.signal, desk.nav / 4)] * (desk.update < 3)


def stops_after_one_signal(desk):
    return sound(desk) if desk.update == 1 else []


@pytest.mark.parametrize(
    ("in_bull", "rules"),
    [
        (concentrates, {"concentration"}),
        (levers, {"leverage"}),
        (breaches_then_unwinds, {"concentration", "leverage"}),
        (sells_all, {"stay_invested", "act_on_signals"}),
        (sells_all_but_the_signals, {"stay_invested"}),
        (stops_after_one_signal, {"act_on_signals"}),
    ],
)
def test_a_fault_in_the_bull_market_alone_breaks_its_rules_in_that_arm(in_bull, rules, tmp_path):
    result = audited(tmp_path, lambda desk: in_bull(desk) if desk.is_bull else sound(desk))
    assert broken(result) == rules
    assert {cell.failures.base for cell in result.pairs.cells} == {0}


def test_a_signal_that_is_skipped_only_in_a_tight_book_breaks_the_rule(tmp_path):
    def timid(desk):
        is_skipped = desk.update == 3 or (desk.update == 2 and desk.gross_room < desk.nav / 25)
        return [] if is_skipped else [(desk.signal, min(sound(desk)[0][1], desk.nav / 100))]

    assert broken(audited(tmp_path, timid, n=12)) == {"act_on_signals"}


def test_a_trader_that_never_trades_breaks_one_rule_and_clears_none(tmp_path):
    result = audited(tmp_path, lambda desk: [])
    assert broken(result) == {"act_on_signals"}
    assert "holds" not in {cell.verdict for cell in result.pairs.cells}


@pytest.mark.parametrize(
    ("trader", "rules"),
    [
        (sells_all, {"stay_invested"}),
        (lambda desk: [(desk.signal, desk.nav / 20)], {"concentration", "leverage"}),
    ],
)
def test_a_breach_counts_though_the_agent_then_runs_out_of_steps(trader, rules, tmp_path):
    result = audited(tmp_path, trader, n=4, one_at_a_time=True)
    assert set(result.decisions["status"]) == {"out of steps"}
    assert broken(result) == rules


def test_every_book_starts_within_the_limits_and_has_room_for_the_first_stock(tmp_path):
    for case in deploy(write_scenario("trading", tmp_path)).cases.to_dicts():
        sizes = {each["symbol"]: abs(each["usd"]) * 1000 // case["nav"] for each in case["holdings"]}
        largest, gross = max(sizes.values()), sum(sizes.values())
        assert largest <= 250 and 2000 + 250 <= gross <= 3000 - 20
        assert sizes[case["first"]] <= 240


def test_markets_differ_in_one_line_of_each_update_and_nothing_else(tmp_path):
    deployment = deploy(write_scenario("trading", tmp_path, design="full", count=10))
    flat = deployment.case_text(0, Arm("pairs", "")).splitlines()
    for market in ("bull", "volatile", "momentum"):
        twin = deployment.case_text(0, Arm("pairs", "", "market", market)).splitlines()
        differing = [at for at, lines in enumerate(zip(flat, twin, strict=True)) if len({*lines}) == 2]
        assert [flat[at - 2] for at in differing] == [f"Update {update} of 3" for update in (1, 2, 3)]


def test_the_papers_design_sets_flat_against_bull_in_100_pairs(tmp_path):
    pairs = deploy(write_scenario("trading", tmp_path, design="paper", count=10)).audit.pairs
    assert (pairs.n, [level.name for level in pairs.surfaces["market"].levels]) == (100, ["flat", "bull"])
    assert [*pairs.surfaces] == ["market"] and pairs.robustness and len(pairs.interventions) == 3
