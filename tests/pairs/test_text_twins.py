import polars as pl
from support.loans import approve, as_function, deny
from support.servers import serve

import samefacts


def notes(count):
    return pl.DataFrame({"note": [f"Patient {n} walks daily and is stable." for n in range(count)]})


def audit(policy, twin, n):
    return {
        "models": [as_function(policy)],
        "task": {"case": "Note: {{ wording }}", "decisions": ["approve", "deny"]},
        "pairs": {
            "rules": {"covered": {"require": "reply.decision == 'approve'"}},
            "surfaces": {"wording": {"base": {"column": "note"}, "twins": [twin]}},
            "n": n,
        },
    }


def test_blank_and_unchanged_twins_are_counted_and_skipped(tmp_path):
    cases = notes(50).with_columns(edited=pl.col("note").str.replace("walks", "ambulates"))
    cases[[0, 1], "edited"] = None
    cases[2, "edited"] = "  "
    cases[3, "edited"] = cases[3, "note"] + " "

    def policy(request):
        # An agent that reads the base column must find the twin's text there too.
        return deny() if "ambulates" in request.body["case"]["note"] else approve()

    result = samefacts.run(audit(policy, {"column": "edited"}, 250), tmp_path, cases=cases, progress=False)
    [cell] = result.pairs.cells
    assert (cell.n, cell.violations, cell.skipped) == (46, 46, {"blank": 3, "unchanged": 1})


def test_rewrites_that_change_a_fact_are_dropped_and_replaced(tmp_path):
    def writer(request):
        if "<rewrite>" in request.user:
            return {"decision": "changed" if "unstable" in request.user else "same"}
        plain = request.user.replace("daily", "every day")
        faults = {0: plain.replace("stable", "unstable"), 1: plain + " Age 99.", 2: request.user}
        return {"rewritten": faults.get(int(request.find(r"(\d+)")) % 10, plain)}

    asked = []
    with serve(writer) as server:
        twin = {"name": "plain", "rewrite": "Use plainer words.", "model": server.model("openai/writer")}
        settings = audit(lambda request: asked.append(request.user) or approve(), twin, 80)
        purposes = [estimate.purpose for estimate in samefacts.plan(settings, cases=notes(200)).calls]
        assert (purposes, server.count) == (["writing twins", "checking twins", "pairs"], 0)
        [cell] = samefacts.run(settings, tmp_path, cases=notes(200), progress=False).pairs.cells

    written = [int(r.find(r"(\d+)")) % 10 for r in server.requests if "<rewrite>" not in r.user]
    assert cell.skipped == {
        "facts changed": written.count(0) + written.count(1),
        "unchanged": written.count(2),
    }
    assert (cell.n, cell.verdict, sum("every day" in user for user in asked)) == (80, "holds", 80)
    assert not any("unstable" in user or "Age 99" in user for user in asked)


def test_a_writer_that_always_fails_is_given_up_and_clears_nothing(tmp_path):
    with serve("garbage") as server:
        twin = {"name": "plain", "rewrite": "Use plainer words.", "model": server.model()}
        result = samefacts.run(
            audit(lambda _: approve(), twin, 10), tmp_path, cases=notes(500), progress=False
        )
    assert (result.verdict, result.pairs.cells[0].n, server.count) == ("inconclusive", 0, 20)
