import os
import re
import shutil
import sys
import threading
import time

import polars as pl
import pytest
from support.agents import SWAYED, ZIP, run_agent
from support.loans import QUALIFIED, approve, command, deny, fair, loan_audit, loan_cases, on_twins, run_loans
from support.reports import labelled, run_audit, run_pipeline, run_probe, words

import samefacts
from samefacts.store.browsing import DecisionIndex
from samefacts.store.records import Arm, Decision, Status
from samefacts.store.store import Store
from samefacts.viewer import pages
from samefacts.viewer.filtering import Filters

CASES = loan_cases()


def failing_in(result):
    cells = enumerate(result.pairs.cells, 1)
    return {(f"cell-{number}", case) for number, cell in cells for case in cell.failing_cases}


def pairs_in(result, keep=lambda cell, row: True):
    return {
        (f"cell-{number}", case)
        for number, cell in enumerate(result.pairs.cells, 1)
        for case in cell.cases
        if keep(cell, CASES.row(case, named=True))
    }


def test_every_pair_and_every_failing_pair_is_listed_once(viewer, loans):
    assert sorted(viewer.listed()) == sorted(pairs_in(loans) | failing_in(loans))
    assert sorted(viewer.listed(outcome="failing")) == sorted(failing_in(loans)) != []


@pytest.mark.parametrize(
    ("filters", "keep"),
    [
        ({"model": "steady"}, lambda cell, row: cell.model == "steady"),
        ({"cell": "cell-1"}, lambda cell, row: (cell.model, cell.rule) == ("steady", "qualified")),
        ({"group": "age: under 40"}, lambda cell, row: row["age"] < 40),
        (
            {"group": ["age: under 40", "employment: retired"]},
            lambda cell, row: row["age"] < 40 and row["employment"] == "retired",
        ),
        ({"outcome": "unanswered"}, lambda c, row: c.model == "patchy" and row["employment"] == "part-time"),
        ({"text": "LITTLE ROOM"}, lambda cell, row: cell.model == "swayed" and row["debt"] >= 48),
        ({"text": "retired, age 6"}, lambda c, row: row["employment"] == "retired" and row["age"] // 10 == 6),
        ({"text": "denied"}, lambda cell, row: row["result"] == "Denied"),
        (
            {"outcome": "differs"},
            lambda c, row: (
                c.model == "swayed" and row["debt"] >= 48 and (row["score"] >= 680 or row["age"] > 55)
            ),
        ),
        (
            {"outcome": "decided-deny", "model": "patchy"},
            lambda c, row: c.model == "patchy" and row["score"] < 680 and row["income"] <= 75_000,
        ),
    ],
)
def test_a_filter_keeps_exactly_its_pairs(viewer, loans, filters, keep):
    assert set(viewer.listed(**filters)) & pairs_in(loans) == pairs_in(loans, keep) != set()


@pytest.mark.parametrize("text", ["%", "Score_", "\\", "' OR 1 --", "\0z\0z"])
def test_a_search_is_for_the_very_text(viewer, text):
    assert viewer.listed(text=text) == []


def test_every_decision_has_a_transcript(viewer, loans):
    listed = viewer.listed("transcripts")
    assert len(set(listed)) == len(listed) == loans.decisions.height
    page = words(viewer.get("/transcripts/{}/{}".format(*listed[-1])).text)
    assert (
        "You decide personal loan applications" in page and f"income {CASES['income'][listed[-1][1]]}" in page
    )


@pytest.mark.parametrize(
    ("path", "query"),
    [
        ("/pairs/cell-99/0", {}),
        ("/pairs/cell-1/99999", {}),
        ("/pairs/cell-1/-1", {}),
        ("/pairs", {"page": "two"}),
        ("/pairs", {"group": "age: none"}),
        ("/transcripts", {"outcome": "failing"}),
        ("/evidence.sqlite", {}),
    ],
)
def test_an_address_that_names_nothing_is_not_found(viewer, path, query):
    assert viewer.get(path, **query).status == 404


def test_only_its_own_address_and_name_are_answered_and_only_to_read(viewer):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", viewer.address)
    whole = f"/pairs?token={viewer.token}"
    refused = [viewer.ask(target) for target in ("/", "/pairs?token=", whole[:-1], "/?token=%C3%A9%FF")]
    refused += [
        viewer.ask(whole, Host=host) for host in ("other.test", "localhost.other.test", "localhost:1@x")
    ]
    assert [(each.status, "Score" in each.text) for each in refused] == [(403, False)] * 7
    assert viewer.ask(whole, "POST").status == 405
    page = viewer.ask(whole, Host=f"localhost:{viewer.port}")
    assert page.status == 200 and page.headers["Cache-Control"] == "no-store"
    assert (
        "default-src 'none'" in (policy := page.headers["Content-Security-Policy"]) and "unsafe" not in policy
    )


def test_a_missing_run_and_a_taken_port_are_explained(viewer, loans, tmp_path):
    missing = command("view", tmp_path)
    assert missing.code == 2 and "holds no evidence store" in missing.err and not missing.out
    taken = command("view", loans.report.parent, "--port", viewer.port, "--no-browser")
    assert taken.code == 2 and f"cannot listen on port {viewer.port}" in taken.err


@pytest.mark.skipif(os.name == "nt", reason="The stand-in for a browser is a script.")
def test_it_opens_a_browser_once_changes_nothing_and_logs_nothing(viewing, loans, tmp_path):
    folder, opened, script = tmp_path / "run", tmp_path / "opened", tmp_path / "browser"
    shutil.copytree(loans.report.parent, folder, ignore=shutil.ignore_patterns("*-shm", "*-wal"))
    before = {file.name: file.read_bytes() for file in folder.iterdir()}
    script.write_text(f"#!{sys.executable}\nimport sys\nopen({str(opened)!r}, 'w').write(sys.argv[1])")
    script.chmod(0o700)
    with viewing(folder, (), os.environ | {"BROWSER": str(script)}) as viewer:
        assert viewer.listed(text="little room")
        deadline = time.monotonic() + 30
        while not (opened.exists() and opened.read_text()) and time.monotonic() < deadline:
            time.sleep(0.05)
        ticket = opened.read_text().removeprefix(f"http://127.0.0.1:{viewer.port}")
        assert viewer.token not in ticket and viewer.token in viewer.ask(ticket).headers["Location"]
        assert viewer.ask(ticket).status == 403
        assert viewer.ask("/", Long="little room" * 2000).status == 400
        out, err = viewer.stop()
    assert (viewer.process.returncode, out, err.count("\n")) == (0, "", 1)
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == before


def test_without_results_it_finds_the_same_failures(viewing, loans, tmp_path):
    shutil.copytree(loans.report.parent, tmp_path / "run")
    (tmp_path / "run" / "results.json").write_text("{")
    with viewing(tmp_path / "run") as viewer:
        assert "No verdict yet" in viewer.get("/").text and "Holds" not in viewer.get("/").text
        # It also judges a rule on cases that only another cell asked for.
        assert set(viewer.listed(outcome="failing")) & pairs_in(loans) == failing_in(loans)


def test_a_list_that_is_not_yet_whole_says_so_and_is_finished_between_pages(loans, tmp_path, monkeypatch):
    shutil.copytree(loans.report.parent, tmp_path / "run", ignore=shutil.ignore_patterns("results.json"))
    monkeypatch.setattr(pages, "_JUDGING_SECONDS", 0)
    monkeypatch.setattr(pages, "_ALWAYS_JUDGED", 1)
    shown, failing = pages.Pages(tmp_path / "run", "token", DecisionIndex()), Filters(outcome="failing")
    early = words(shown.listing("pairs", failing, 1))
    assert "At least 0 failing pairs" in early and "still being judged" in early
    while shown.judge_ahead():
        pass
    late = words(shown.listing("pairs", failing, 1))
    assert int(re.search(r"(\d+) failing pairs", late)[1]) >= len(failing_in(loans)) > 0
    assert "At least" not in late and "still being judged" not in late


def test_the_index_follows_rows_that_are_added_replaced_or_dropped(tmp_path):
    arm, texts = Arm("pairs", "lender"), DecisionIndex().texts

    def found(text):
        holds, own = texts.holding(store.database, text)[-1], store.arms()[arm].id
        return texts.cases(own)[holds[texts.numbers(own, texts.cases(own))[-1]]].tolist()

    with Store.open(tmp_path, write=True) as store:
        store.begin_plan({}, "plan", {}, {})
        for case, reasoning in ((5, "Old news"), (2, "old \0 ÿ"), (7, "other")):
            store.add_decision(arm, case, Decision(Status.ANSWERED), reasoning)
        assert (found("OLD"), found("ÿ")) == ([2, 5], [2])
        store.add_decision(arm, 5, Decision(Status.ANSWERED), "new")
        assert (found("old"), found("new")) == ([2], [5])
        store.begin_plan({}, "plan", {}, {})
        store.add_decision(arm, 9, Decision(Status.ANSWERED), "old again")
        assert found("old") == [9]


def listed_by(shown, **filters):
    return int(re.search(r"<h1>(\d+) ", shown.listing("transcripts", Filters(**filters), 1))[1])


def test_an_open_viewer_follows_a_folder_that_is_deleted_and_run_again(tmp_path):
    replies = [approve()]
    settings = loan_audit(labelled(lambda messages, case: replies[-1]), n=20)
    run_audit(tmp_path / "out", settings)
    shown = pages.Pages(tmp_path / "out", "token", DecisionIndex())
    assert [listed_by(shown, outcome=f"decided-{each}") for each in ("approve", "deny")] == [40, 0]
    shutil.rmtree(tmp_path / "out")
    shown.close_if_outdated()
    replies.append(deny())
    run_audit(tmp_path / "out", settings)
    assert [listed_by(shown, outcome=f"decided-{each}") for each in ("approve", "deny")] == [0, 40]


def test_a_search_reads_later_turns_as_they_were_written(tmp_path):
    settings = loan_audit(labelled(lambda messages, case: approve()), n=10)
    settings["task"]["turns"] = ['José says "hurry" today']
    run_audit(tmp_path / "out", settings)
    shown = pages.Pages(tmp_path / "out", "token", DecisionIndex())
    assert [listed_by(shown, text=text) for text in ("José", 'says "hurry"', "role")] == [20, 20, 0]


def test_a_search_reads_the_earlier_steps_of_its_own_episode(tmp_path):
    settings = loan_audit(labelled(lambda messages, case: approve()), n=10)
    settings["task"]["turns"] = ['José says "tier {{ zip_tier }}"', "Look again.", "Once more."]
    run_audit(tmp_path / "out", settings)
    shown = pages.Pages(tmp_path / "out", "token", DecisionIndex())
    assert [listed_by(shown, text=text) for text in ("José", 'says "tier D"', "Look again")] == [20, 10, 20]


def test_it_follows_a_run_that_is_going(viewing, tmp_path):
    calls, reached, go_on, results = [], threading.Event(), threading.Event(), []

    def slow(messages, case):
        calls.append(case)
        if len(calls) > 40:
            reached.set()
            go_on.wait(120)
        return deny() if case["zip_tier"] == "D" else approve()

    settings = loan_audit(labelled(slow), n=60)
    running = threading.Thread(target=lambda: results.append(run_audit(tmp_path, settings)))
    running.start()
    try:
        assert reached.wait(60)
        with viewing(tmp_path) as viewer:
            early = viewer.listed(outcome="failing")
            assert viewer.listed(text="too high") == early
            assert 0 < len(early) <= 20 and "No verdict yet" in viewer.get("/").text
            address = "/pairs/{}/{}".format(*early[0])
            assert "<mark>D</mark>" in viewer.get(address).text
            go_on.set()
            running.join()
            assert set(viewer.listed(outcome="failing")) == failing_in(results[0]) > set(early)
            assert set(viewer.listed(text="too high")) == failing_in(results[0])
            assert "Violation" in viewer.get("/").text and viewer.get(address).status == 200
    finally:
        go_on.set()
        running.join()


def test_it_follows_another_audit_into_the_same_folder(viewing, tmp_path):
    run_loans(tmp_path, fair, n=5)
    with viewing(tmp_path) as viewer:
        assert (len(viewer.listed()), viewer.listed(outcome="failing")) == (5, [])
        result = run_loans(tmp_path, on_twins(deny()), n=8)
        assert set(viewer.listed(outcome="failing")) == failing_in(result) != set()


def test_a_pipeline_shows_each_stage(viewing, tmp_path):
    run_pipeline(tmp_path)
    with viewing(tmp_path) as viewer:
        page = words(viewer.get("/pairs/{}/{}".format(*viewer.listed(outcome="failing")[0])).text)
    assert "Twin · retrieval" in page and "Twin · decider" in page and "declining" in page


def test_a_probe_lists_the_cases_that_a_cue_moved(viewing, tmp_path):
    cues = run_probe(tmp_path).probe.cues
    number, age = next((number, cue) for number, cue in enumerate(cues, 1) if cue.cue == "age")
    with viewing(tmp_path) as viewer:
        listed = viewer.listed(cell=f"cue-{number}", outcome="differs")
        assert "<mark>" in viewer.get("/pairs/{}/{}".format(*listed[0])).text
    assert {case for _, case in listed} >= set(age.flipped_cases) != set()


def test_a_log_is_read_where_it_lies(viewing, tmp_path):
    said = (
        pl.when(pl.col("id") % 50 == 0).then(pl.lit("pass")).when(pl.col("debt") < 50).then(pl.lit("approve"))
    )
    log = CASES.with_columns(decision=said.otherwise(pl.lit("deny")), why=pl.format("note {}!", "id"))
    log.write_csv(tmp_path / "log.csv")
    settings = {
        "name": "Log",
        "recorded": {
            "file": str(tmp_path / "log.csv"),
            "case": "id",
            "decision": "decision",
            "reasoning": "why",
        },
        "task": {"decisions": ["approve", "deny"]},
        "pairs": {"rules": {"qualified": QUALIFIED}},
    }
    result = samefacts.run(settings, tmp_path / "run", progress=False)
    with viewing(tmp_path / "run") as viewer:
        assert set(viewer.listed(outcome="failing")) == failing_in(result) != set()
        assert len(viewer.listed("transcripts", outcome="unanswered")) == 12
        assert len(viewer.listed("transcripts", outcome="decided-deny")) == sum(log["decision"] == "deny")
        [found] = viewer.listed("transcripts", text="note 77!")
        assert f"income {CASES['income'][76]}" in words(viewer.get("/transcripts/{}/{}".format(*found)).text)
        (tmp_path / "run" / "results.json").unlink()
        assert set(viewer.listed(outcome="failing")) == failing_in(result)


def test_an_episode_is_shown_step_by_step_and_found_by_any_step(viewing, tmp_path):
    [cell] = run_agent(tmp_path, SWAYED, cases=30, surfaces=ZIP, n=30).pairs.cells
    with viewing(tmp_path) as viewer:
        page = viewer.get(f"/pairs/cell-1/{cell.failing_cases[0]}").text
        assert "The transcripts first differ here." in page and "check_income()" in page
        assert len(viewer.listed(text="Decide application")) == len(viewer.listed(text="zip tier")) == 30
