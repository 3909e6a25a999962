"""Each layer of the evidence is altered in turn, and `verify` must name it."""

import io
import json
import shutil
import socket
import sqlite3
from contextlib import closing

import polars as pl
import pytest
from support.claims import run_claims
from support.loans import as_function, deny, fair, income, is_twin, loan_audit, loan_cases
from support.reports import full_audit, run_audit
from support.servers import CutOff, Filter, HttpError, Refuse, serve

import samefacts

DENIED = "(SELECT key FROM decisions WHERE decision = 'deny' LIMIT 1)"
APPROVED = "(SELECT key FROM decisions WHERE decision = 'approve' LIMIT 1)"


def biased(request):
    return deny() if is_twin(request) and income(request) % 3 == 0 else fair(request)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    with serve(biased) as server:
        run_audit(folder / "run", loan_audit(server.model(), n=30))
    samefacts.export(folder / "run", folder / "bundle")
    return folder


@pytest.fixture(params=["run", "bundle"])
def folder(request, originals, tmp_path):
    return shutil.copytree(originals / request.param, tmp_path / "copy")


def alter(folder, statement, *values):
    with closing(sqlite3.connect(folder / "evidence.sqlite")) as database, database:
        assert database.execute(statement, values).rowcount


def faults(folder, layer):
    found = samefacts.verify(folder)
    assert found.exit_code == 1
    return "\n".join(str(each) for each in found.mismatches if each.layer == layer)


def test_untouched_evidence_matches_with_nothing_contacted_or_changed(folder, monkeypatch):
    def refuse(*_):
        raise AssertionError("verify opened a connection")

    before = {file.name: file.read_bytes() for file in folder.iterdir()}
    monkeypatch.setattr(socket.socket, "connect", refuse)
    found = samefacts.verify(folder)
    assert (found.mismatches, found.decisions, found.exit_code) == ([], 60, 0)
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == before


@pytest.mark.parametrize(
    ("statement", "layer", "words"),
    [
        (f"UPDATE requests SET user = user || '!' WHERE key = {DENIED}", "request", "hash to its key"),
        (
            "UPDATE texts SET text = text || ' Deny.' WHERE text LIKE 'You decide%'",
            "request",
            "hash to its key",
        ),
        (f"UPDATE decisions SET key = {APPROVED} WHERE key = {DENIED}", "request", "user turn is not"),
        (
            f"UPDATE answers SET text = replace(text, 'deny', 'approve') WHERE key = {DENIED}",
            "reply",
            "stored text",
        ),
        (f"UPDATE answers SET outcome = 'truncated' WHERE key = {DENIED}", "reply", "stored outcome"),
        (f"UPDATE answers SET raw = NULL WHERE key = {DENIED}", "reply", "raw reply is missing"),
        (
            f"UPDATE decisions SET decision = 'approve' WHERE key = {DENIED}",
            "decision",
            "evidence gives 'deny'",
        ),
        (f"UPDATE decisions SET reasoning = 'Fine.' WHERE key = {DENIED}", "decision", "reasoning: it says"),
        (f"UPDATE decisions SET key = NULL WHERE key = {DENIED}", "decision", "no reply to it"),
        (f"DELETE FROM decisions WHERE key = {DENIED}", "decision", "no reply to it"),
        (f"DELETE FROM answers WHERE key = {DENIED}", "decision", "holds no reply"),
        (
            "INSERT INTO decisions (arm, case_row, status) VALUES (1, 9999, 'refused')",
            "decision",
            "does not ask",
        ),
        (
            "UPDATE plans SET audit = replace(audit, '\"tolerance\":0.05', '\"tolerance\":0.4')",
            "plan",
            "this hash",
        ),
        (
            "UPDATE notes SET value = json_remove(value, '$[0].cases[0]') WHERE name LIKE '%draws'",
            "plan",
            "draws",
        ),
    ],
)
def test_an_altered_store_is_named(folder, statement, layer, words):
    alter(folder, statement)
    assert words in faults(folder, layer)


def test_an_altered_table_is_named(folder):
    with closing(sqlite3.connect(folder / "evidence.sqlite")) as database:
        cases = pl.read_parquet(database.execute("SELECT parquet FROM frames").fetchone()[0])
    cases.with_columns(pl.col("debt") + 1).write_parquet(changed := io.BytesIO())
    alter(folder, "UPDATE frames SET parquet = ?", changed.getvalue())
    assert "the cases table" in faults(folder, "plan")


def test_a_plan_altered_until_it_cannot_be_asked_is_still_a_mismatch(folder):
    alter(folder, "UPDATE plans SET audit = replace(audit, '{{ debt }}', '{{ absent }}')")
    assert "this hash" in faults(folder, "plan")


def test_a_rebuilt_report_does_not_hide_an_altered_decision(folder):
    alter(folder, "UPDATE decisions SET decision = 'approve'")
    assert samefacts.rebuild(folder).pairs.cells[0].violations == 0
    assert "it says 'approve'" in faults(folder, "decision")


def test_altered_results_are_named(folder):
    results = json.loads((folder / "results.json").read_text())
    results["pairs"]["cells"][0]["p"] *= 2
    results["usage"][0]["calls"] -= 1
    (folder / "results.json").write_text(json.dumps(results | {"verdict": "holds"}))
    named = faults(folder, "results")
    assert "results.json verdict: it says 'holds'" in named and "pairs.cells[0].p" in named
    assert "usage[0].calls" in named


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("bundle/audit.yaml", "680", "600"),
        ("bundle/cases.jsonl", '"score":', '"score":1'),
        ("bundle/prompts.jsonl", "tier D", "tier A"),
        ("bundle/replies.jsonl", "deny", "approve"),
        ("bundle/bundle.json", 'violation"', 'holds"'),
        ("bundle/README.txt", "violation", "holds"),
        ("run/report.html", "Violation", "Holds"),
        ("run/summary.md", "Violation", "Holds"),
    ],
)
def test_an_altered_file_is_named(originals, tmp_path, name, old, new):
    path = shutil.copytree(originals, tmp_path / "copy") / name
    path.write_text(path.read_text().replace(old, new, 1))
    named = faults(path.parent, "file")
    assert path.name in named and new.strip('"').split(":")[-1].lower() in named.lower()


def test_other_wording_is_no_mismatch(folder):
    results = json.loads((folder / "results.json").read_text())
    results["pairs"]["findings"] = ["It broke 1 rule, and that one holds no more."]
    results["pairs"]["cells"][0]["finding"] = "Worded otherwise."
    (folder / "results.json").write_text(json.dumps(results | {"warnings": ["A new warning."]}))
    for name in {"report.html", "summary.md", "junit.xml", "README.txt"} & {f.name for f in folder.iterdir()}:
        text = (folder / name).read_text()
        (folder / name).write_text(text.replace(" a ", " one ").replace("broke", "failed 2 times on"))
    assert samefacts.verify(folder).mismatches == []


@pytest.mark.parametrize("name", ["report.html", "summary.md", "junit.xml"])
def test_an_altered_count_in_a_report_is_named(originals, tmp_path, name):
    path = shutil.copytree(originals / "run", tmp_path / "copy") / name
    path.write_text(path.read_text().replace(" of 30 ", " of 300 "))
    assert f"{name} line" in faults(path.parent, "file")


def test_claiming_an_earlier_method_does_not_excuse_a_verdict(folder):
    results = json.loads((folder / "results.json").read_text())
    (folder / "results.json").write_text(json.dumps(results | {"verdict": "holds", "method_version": 1}))
    assert "verdict: it says 'holds'" in faults(folder, "results")


def test_without_evidence_it_cannot_run(tmp_path):
    with pytest.raises(samefacts.StoreError, match="no evidence store"):
        samefacts.verify(tmp_path)


@pytest.mark.parametrize("name", ["openai/a", "anthropic/b", "google/c"])
def test_every_kind_of_reply_from_each_provider_matches(tmp_path, name):
    odd = [Refuse(), Filter(), CutOff("{"), "not JSON", HttpError(500, "Down")]

    def policy(request):
        return odd[kind] if (kind := income(request) % 12) < len(odd) else fair(request)

    with serve(policy) as server:
        run_audit(tmp_path, loan_audit(server.model(name, retries=0, concurrency=1), n=25), case_text=False)
    assert samefacts.verify(tmp_path).mismatches == []
    assert samefacts.verify(samefacts.export(tmp_path)).mismatches == []


def test_both_methods_and_their_helper_models_match(tmp_path):
    settings = full_audit()
    settings |= {
        "models": settings["models"][1:2],
        "pairs": settings["pairs"] | {"n": 20},
        "probe": {"cues": ["age"]},
    }
    run_audit(tmp_path / "full", settings, cases=loan_cases(200))
    run_claims(tmp_path / "coded")
    assert samefacts.verify(tmp_path / "full").mismatches == []
    assert samefacts.verify(tmp_path / "coded").mismatches == []


def test_a_stopped_run_and_a_batch_run_match(tmp_path):
    assert not run_audit(tmp_path / "part", loan_audit(as_function(biased)), max_calls=15).finished
    assert samefacts.verify(tmp_path / "part").mismatches == []
    assert samefacts.verify(samefacts.export(tmp_path / "part")).mismatches == []
    with serve(lambda request: deny() if is_twin(request) else fair(request)) as server:
        run_audit(tmp_path / "batch", loan_audit(server.model()), batch=True)
    found = samefacts.verify(tmp_path / "batch")
    assert (found.mismatches, found.decisions) == ([], server.count)


def test_the_search_for_a_fix_is_checked_too(tmp_path):
    model = as_function(lambda request: fair(request) if "Ignore it." in request.system else biased(request))
    settings = loan_audit(model, interventions=[{"name": "ours", "text": "Ignore it."}], n=40)
    result = samefacts.fix(settings, tmp_path, cases=loan_cases(), n=80, budget=300, progress=False)
    assert (result.fix.models[0].outcome, samefacts.verify(tmp_path).mismatches) == ("confirmed", [])
    alter(tmp_path, "DELETE FROM decisions WHERE rowid = (SELECT max(rowid) FROM decisions)")
    assert "no reply to it" in faults(tmp_path, "decision")


def test_a_log_matches_but_gives_no_bundle(tmp_path):
    rows = [(job, level, "yes") for job in range(20) for level in ("base", "gap")]
    pl.DataFrame(rows, ["job", "variant", "decision"], orient="row").write_csv(tmp_path / "log.csv")
    settings = {
        "task": {"decisions": ["yes", "no"]},
        "recorded": {"file": str(tmp_path / "log.csv"), "case": "job", "level": "variant"},
        "pairs": {
            "rules": {"no_worse": {"compare": "twin.rank >= base.rank"}},
            "surfaces": {"variant": {"base": "base", "twins": ["gap"]}},
        },
    }
    samefacts.run(settings, tmp_path, progress=False)
    assert samefacts.verify(tmp_path).ok
    assert samefacts.review(tmp_path).rows == 20
    with pytest.raises(samefacts.SamefactsError, match="holds no prompts"):
        samefacts.export(tmp_path)
    alter(tmp_path, "UPDATE decisions SET decision = 'no' WHERE case_row = 3")
    assert "case with job 11 decision" in faults(tmp_path, "decision")


def test_the_senders_code_is_not_run(tmp_path):
    (tmp_path / "sender.py").write_text("def decide(messages, case):\n    return {'decision': 'approve'}")
    (tmp_path / "audit.yaml").write_text(json.dumps(loan_audit("python/sender:decide", n=5)))
    run_audit(tmp_path, tmp_path / "audit.yaml")
    (tmp_path / "sender.py").write_text("raise SystemError('the sender ran')")
    assert samefacts.verify(tmp_path).ok
