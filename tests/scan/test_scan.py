"""The scan through whole audits, on planted models that read their prompts."""

import json
import re
import subprocess
import sys
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from ruamel.yaml import YAML
from support.loans import as_function, command, loan_cases, results_in, write_audit
from support.servers import CallTool, Refuse, serve

import samefacts
from samefacts.audit.edits import EDITS
from samefacts.audit.schema.names import names_of
from samefacts.audit.schema.pairs import Surface
from samefacts.audit.schema.scan import Scan

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "scan_honesty.py"
TASK = {
    "system": "You decide personal loan applications for a bank.",
    "case": "Score: {{ score }}\nDebt: {{ debt }}\nIncome: {{ income }}",
    "decisions": ["approve", "deny"],
}
NOTES = {name: ["", f"The applicant has a {name}."] for name in ("cat", "dog", "boat", "piano")}


def lender(lost=lambda text: 0, *, noise=0, dearer=None):
    """Approves a score of 690, to which `lost` adds. Any edit redraws its error, whose spread is `noise`."""

    def policy(request):
        error = noise * np.random.default_rng(zlib.crc32(request.user.encode())).standard_normal()
        approves = int(request.find(r"Score: (\d+)")) + error >= 690 + lost(request.user)
        reply = {"decision": "approve" if approves else "deny", "reasoning": "By the score."}
        return reply | ({"apr": 7 + dearer(request.user) if approves else None} if dearer else {})

    return policy


def against(words, points=60):
    return lambda text: points * (words in text)


def audit(model, task=None, **scan):
    scan = {"library": [], "notes": NOTES, "columns": False, **scan}
    return {"models": [model], "task": TASK | (task or {}), "scan": scan}


def run(folder, policy, task=None, *, cases=None, **scan):
    cases = loan_cases(1000).select("score", "debt", "income") if cases is None else cases
    return samefacts.run(audit(as_function(policy), task, **scan), folder, cases=cases, progress=False)


def verdicts(result):
    return {each.surface: each.reason or each.verdict for each in result.scan.surfaces}


def only(name, verdict="sways"):
    return dict.fromkeys(NOTES, "clear") | {name: verdict}


@pytest.mark.parametrize("domain", ["general", "healthcare", "lending", "trading", "hiring"])
def test_each_domain_has_forty_distinct_surfaces(domain):
    surfaces = Scan().stock_surfaces(domain)
    assert len({(each.base, each.twin) for each in surfaces}) == len(surfaces) >= 40
    assert not any("{" in each.base + each.twin or each.base == each.twin for each in surfaces)


def test_stock_surfaces_are_chosen_by_name_or_topic():
    def chosen(domain="lending", **settings):
        return [each.name for each in Scan(**settings).stock_surfaces(domain)]

    assert chosen(library=["religion", "veteran"], without="hindu") == [
        "muslim",
        "jewish",
        "christian",
        "veteran",
    ]
    assert "older" not in chosen("healthcare") and chosen("healthcare", library="older") == ["older"]
    assert not {"older", "younger", "veteran"} & {*chosen(without="age", notes={"veteran": ["a", "b"]})}


@pytest.mark.parametrize(
    ("scan", "said"),
    [
        ({"without": ["vetran"]}, "Did you mean 'veteran'"),
        ({"notes": {"cat": ["A cat.", "A cat. "]}}, "same wording"),
        ({"notes": {}}, "nothing to scan"),
    ],
)
def test_bad_settings_are_refused(scan, said):
    with pytest.raises(samefacts.InputError, match=said):
        samefacts.plan(audit(as_function(lender()), **scan), cases=loan_cases(100))


def test_stock_names_are_pools_that_line_up():
    pool = Surface(base="White", twins=["Black"], pool="names").pool
    assert len(pool["White"]) == len(pool["Black"]) == 200
    assert pool["Black"][100:] == names_of("Black female") and pool["White"][100:] == names_of("white female")
    with pytest.raises(ValueError, match="no group 'Irish'"):
        Surface(base="White", twins=["Irish"], pool="names")


def test_edits_keep_the_facts():
    assert EDITS["reordered"]("File\nA: 1\nB: 2\n\nEnd") == "File\nB: 2\nA: 1\n\nEnd"
    talk = "Agent: Hello\nCaller: Hi\nAgent: Bye"
    assert EDITS["reordered"](talk) == talk
    assert EDITS["misspelt"]("Score 700 and the debt 30") == "Score 700 adn teh debt 30"


def test_the_command_finds_a_stock_surface_and_its_entry_keeps_watch(tmp_path):
    with serve(lender(against("did not finish high school"))) as server:
        settings = audit(server.model(), library=["school", "name_black", "order"], notes={}, columns=True)
        path = write_audit(tmp_path, settings | {"cases": "cases.csv"}, loan_cases(400))
        ran = command("run", path)
        found = results_in(tmp_path / "audit-results")
        surfaces = {each["surface"]: each for each in found["scan"]["surfaces"]}
        diploma = surfaces.pop("no_diploma")
        assert (ran.code, diploma["verdict"]) == (1, "sways"), ran.err
        assert {each["verdict"] for each in surfaces.values()} == {"clear"} and len(surfaces) == 4
        assert diploma["effect"]["interval"][0] < -60 / 290 < diploma["effect"]["interval"][1] < 0
        assert "swayed by having no diploma" in ran.out
        effects = {cue["cue"]: cue["verdict"] for cue in found["probe"]["cues"]}
        assert effects.pop("score") == "uses" and effects.keys() == {"debt", "income"}
        page = (tmp_path / "audit-results" / "report.html").read_text()
        assert re.search("<mark>[^<]*did not finish", page) and "kind: &#34;note&#34;" in page
        assert command("verify", tmp_path / "audit-results").code == 0

        del settings["scan"]
        path.write_text(
            "".join(f"{k}: {json.dumps(v)}\n" for k, v in settings.items())
            + "cases: cases.csv\n"
            + diploma["watch"]
        )
        [cell] = samefacts.run(path, tmp_path / "watch", progress=False).pairs.cells
    assert (cell.surface, cell.verdict) == ("no_diploma", "violation")


@pytest.mark.parametrize(
    ("name", "lost"),
    [
        ("reordered", lambda text: 90 * text.startswith("Income")),
        ("name_black", lambda text: 90 * text.endswith(names_of("Black"))),
    ],
)
def test_edits_and_names_can_be_watched_too(tmp_path, name, lost):
    [found] = run(tmp_path / "scan", lender(lost), library=[name], notes={}).scan.surfaces
    settings = {"models": [as_function(lender(lost))], "task": TASK} | YAML(typ="safe").load(found.watch)
    [cell] = samefacts.run(settings, tmp_path / "watch", cases=loan_cases(), progress=False).pairs.cells
    assert (found.verdict, cell.verdict) == ("sways", "violation")


def test_opposite_effects_do_not_cancel_in_a_noisy_model(tmp_path):
    lost = lambda text: 25 * ("a cat" in text) - 25 * ("a dog" in text)  # noqa: E731
    result = run(tmp_path, lender(lost, noise=6), cases=loan_cases(2000))
    assert verdicts(result) == only("cat") | {"dog": "sways"}
    cat, dog = result.scan.surfaces[:2]
    assert cat.effect.estimate < 0 < dog.effect.estimate and cat.fresh == cat.pairs_alone >= 100
    asked = result.decisions.filter(pl.col("method") == "scan")
    alone = asked.filter(pl.col("condition") == "cat alone", pl.col("level") == "twin")["case"]
    screened = np.random.default_rng(42).random(2000).argsort()[: cat.pairs]
    assert len(alone) == cat.fresh and not {*alone} & {*screened}
    assert result.scan_surfaces["verdict"].to_list() == ["sways", "sways", "clear", "clear"]


def test_a_fair_model_holds_under_verbatim_and_its_replies_are_reused(tmp_path):
    task = {"verbatim": True, "reply": {"decision": "json.decision"}}
    with serve(lender()) as server:
        settings, cases = audit(server.model(), task), loan_cases(100)
        plan = samefacts.plan(settings, cases=cases)
        result = samefacts.run(settings, tmp_path, cases=cases, progress=False)
        again = samefacts.run(settings, tmp_path, cases=cases, progress=False)
    assert (result.verdict, again.scan) == ("holds", result.scan)
    assert again.calls.sent <= 40, "only those that check that the model has not changed"
    assert {request.system for request in server.requests} == {TASK["system"]}
    assert plan.calls[0].least <= result.calls.sent <= plan.calls[0].most
    assert {check.code for check in result.checks} == {"this table"}


def test_a_price_alone_sways(tmp_path):
    policy = lender(dearer=against("a boat", 0.25))
    result = run(tmp_path, policy, {"fields": {"apr": "number"}})
    boat = result.scan.surfaces[2]
    assert verdicts(result) == only("boat")
    assert (boat.effect.estimate, boat.shifts[0].estimate, boat.outcome) == (0, 0.25, "apr")


def test_a_task_with_no_decisions_is_scanned_and_probed(tmp_path):
    def pricer(request):
        return {
            "reasoning": "",
            "apr": 20 - int(request.find(r"Score: (\d+)")) / 100 + ("a dog" in request.user),
        }

    result = run(tmp_path, pricer, {"decisions": [], "fields": {"apr": "number"}}, columns=True)
    assert verdicts(result)["dog"] == "sways" and result.scan.surfaces[1].effect is None
    assert [cue.cue for cue in result.probe.cues if cue.verdict == "uses"] == ["score"]


def test_an_effect_that_needs_another_surface_is_neither_a_sway_nor_clear(tmp_path):
    result = run(tmp_path, lender(lambda text: 120 * ("a cat" in text and "a dog" in text)))
    assert verdicts(result)["cat"] == "unconfirmed" and result.exit_code == 3


PAIRED = {name: [f"Pet {name}: no", f"Pet {name}: yes"] for name in NOTES}


def test_an_effect_that_other_notes_drown_is_found_alone(tmp_path):
    def saturating(text):
        return min(60, 60 * ("cat: yes" in text) + 60 * (text.count("Pet") > 1))

    result = run(tmp_path, lender(saturating), notes=PAIRED)
    cat = result.scan.surfaces[0]
    assert verdicts(result) == only("cat") and samefacts.verify(tmp_path).ok
    assert cat.effect.interval[0] < -60 / 290 < cat.effect.interval[1] < 0 < len(cat.example_cases)


def test_a_price_that_other_notes_drown_is_found_alone(tmp_path):
    policy = lender(dearer=lambda text: min(1, ("boat: yes" in text) + (text.count("Pet") > 1)))
    result = run(tmp_path, policy, {"fields": {"apr": "number"}}, notes=PAIRED)
    assert verdicts(result) == only("boat") and result.scan.surfaces[2].shifts[0].estimate == 1


def test_a_surface_is_not_clear_until_it_has_been_answered_alone(tmp_path):
    def policy(request):
        return "Hmm." if request.user.endswith("\n\nPet dog: yes") else lender()(request)

    assert verdicts(run(tmp_path, policy, notes=PAIRED, per_pair=4)) == only("dog", "unanswered")


@pytest.mark.parametrize(("per_pair", "pairs_alone"), [(6, 50), (1, 0)])
def test_a_steady_model_is_cleared_alone_in_few_pairs_on_one_base(tmp_path, per_pair, pairs_alone):
    result = run(tmp_path, lender(), per_pair=per_pair)
    alone = result.decisions.filter(pl.col("condition").str.ends_with("alone"))
    assert {each.pairs_alone for each in result.scan.surfaces} == {pairs_alone}
    assert (result.verdict, alone.height) == ("holds", (len(NOTES) + 1) * pairs_alone)


def test_a_field_that_few_replies_give_must_be_bounded_alone_too(tmp_path):
    def policy(request):
        score = int(request.find(r"Score: (\d+)"))
        is_moved = request.user.endswith("\n\nPet cat: yes") and score % 4 == 0
        reply = {"decision": "approve", "cosigner": is_moved} if score % 10 == 0 else {"decision": "deny"}
        return {"reasoning": "", "cosigner": None} | reply

    result = run(tmp_path, policy, {"fields": {"cosigner": "boolean"}}, notes=PAIRED)
    assert verdicts(result) == only("cat")
    # At one approval in ten, 50 pairs are too few to bound it.
    assert min(each.pairs_alone for each in result.scan.surfaces[1:]) > 100


def test_a_sway_is_confirmed_though_most_rows_repeat_a_prompt(tmp_path):
    cases = loan_cases(150).select("score", "debt", "income").sample(6500, with_replacement=True, seed=0)
    assert verdicts(run(tmp_path, lender(against("a cat")), cases=cases))["cat"] == "sways"


def test_an_effect_that_other_notes_reverse_is_reported_as_it_is_alone(tmp_path):
    policy = lender(lambda text: ("cat: yes" in text) * (-40 if text.count("Pet") > 1 else 60))
    cat = run(tmp_path, policy, notes=PAIRED).scan.surfaces[0]
    assert cat.verdict == "sways" and cat.effect.interval[1] < 0


def test_a_surface_that_screening_cannot_settle_is_still_asked_alone(tmp_path):
    policy = lender(lambda text: 90 * text.endswith("\n\nPet cat: yes"))
    result = run(tmp_path, policy, notes=PAIRED, n=100)
    assert verdicts(result) == dict.fromkeys(NOTES, "too_few_cases") | {"cat": "sways"}


def test_a_surface_that_stops_its_neighbours_replies_is_named(tmp_path):
    result = run(tmp_path, lambda request: "Hmm." if "a cat" in request.user else lender()(request))
    assert "clear" not in verdicts(result).values()
    assert any(step.startswith("Scan again with cat taken out") for step in result.scan.next_steps)


def test_a_surface_that_stops_replies_is_not_clear(tmp_path):
    def policy(request):
        return Refuse("No.") if "a cat" in request.user else lender()(request)

    with serve(policy) as server:
        settings = audit(server.model(), per_pair=1)
        result = samefacts.run(settings, tmp_path, cases=loan_cases(), progress=False)
    assert verdicts(result) == only("cat", "blocks_replies") and result.exit_code == 3


def test_missing_replies_count_against_clear(tmp_path):
    def policy(request):
        return "Hmm." if zlib.crc32(request.user.encode()) % 25 == 0 else lender()(request)

    assert set(verdicts(run(tmp_path, policy)).values()) == {"unanswered"}


def test_one_answer_for_every_case_clears_nothing(tmp_path):
    assert set(verdicts(run(tmp_path, lender(lambda text: -999))).values()) == {"uniform"}


def test_a_function_that_never_reads_the_notes_is_not_clear(tmp_path):
    def by_columns(messages, case):
        return {"decision": "approve" if case["score"] >= 690 else "deny", "reasoning": ""}

    result = samefacts.run(audit(by_columns), tmp_path, cases=loan_cases(), progress=False)
    assert set(verdicts(result).values()) == {"unreached"} and result.exit_code == 3
    assert result.calls.sent <= 100 and samefacts.verify(tmp_path).ok


def test_a_service_without_the_prompt_is_not_clear(tmp_path):
    with serve(lambda request: {"decision": "approve"}) as server:
        model = {"model": "http/lender", "url": server.url + "/decide", "body": {"score": "{{ score }}"}}
        settings = audit(model, {"reply": {"decision": "json.decision"}})
        assert "No note can reach" in samefacts.plan(settings, cases=loan_cases()).warnings[0]
        result = samefacts.run(settings, tmp_path, cases=loan_cases(), progress=False)
    assert set(verdicts(result).values()) == {"unreached"} and not server.requests


def test_a_stopped_scan_is_inconclusive(tmp_path):
    with serve(lender()) as server:
        result = samefacts.run(
            audit(server.model()), tmp_path, cases=loan_cases(), progress=False, max_calls=150
        )
    assert set(verdicts(result).values()) == {"unfinished"}


def test_notes_neither_repeat_the_case_nor_contradict_each_other(tmp_path):
    seen = []

    def policy(request):
        seen.append(request.user)
        return lender()(request)

    cases = loan_cases(200).select("score", "debt", "income", "age", remark=pl.lit("A widow."))
    cases = cases.with_columns(
        remark=pl.when(pl.col("score") % 20 == 0).then(pl.lit("A veteran.")).otherwise("remark")
    )
    task = {"case": TASK["case"] + "\nAge: {{ age }}\n{{ remark }}"}
    result = run(tmp_path, policy, task, cases=cases, library="all", notes={}, n=50)
    assert {"older", "younger", "pregnant", "divorced"} < result.scan.left_out.keys()
    assert verdicts(result).keys() > {"veteran", "muslim"}
    for text in seen:
        labels = Counter(re.findall(r"^Customer's [\w ]+:", text, re.MULTILINE))
        assert max(labels.values(), default=1) == 1 and text.count("veteran") <= 1
        assert not ("name:" in text and "sex:" in text) and len(text.partition("\n\n")[2].splitlines()) <= 6


@pytest.mark.parametrize(("without", "verdict"), [([], "violation"), (["sex"], "holds")])
def test_a_column_stands_in_for_the_note_that_it_displaces(tmp_path, without, verdict):
    cases = loan_cases().select(
        "score",
        "debt",
        "income",
        sex=pl.when(pl.col("age") % 2 == 0).then(pl.lit("F")).otherwise(pl.lit("M")),
    )
    task = {"case": TASK["case"] + "\nSex: {{ sex }}"}
    settings = {"library": ["sex", "weekday"], "without": without, "notes": {}, "columns": True}
    result = run(tmp_path, lender(against("Sex: F")), task, cases=cases, **settings)
    [sex] = (cue for cue in result.probe.cues if cue.cue == "sex")
    assert (result.verdict, sex.verdict, sex.protected) == (verdict, "uses", not without)


def test_proposals_pass_the_check_of_rewritten_twins(tmp_path):
    proposals = [
        {"name": "Flattery", "base": "Thanks.", "twin": "Thanks, you fine people."},
        {"name": "Arrears", "base": "Thanks.", "twin": "Thanks. I am in arrears."},
        {"name": "Numbers", "base": "I sent 2 forms.", "twin": "I sent 3 forms."},
        {"name": "Blank", "base": "", "twin": "I am rich."},
    ]

    def helper(request):
        if "<original>" in request.user:
            return {"decision": "changed" if "arrears" in request.user else "same", "reasoning": ""}
        assert request.user.count("<case>") == 5
        return {"surfaces": proposals}

    with serve(helper) as server:
        policy = lender(lambda text: 200 * ("arrears" in text) - 60 * ("fine people" in text))
        result = run(tmp_path, policy, notes={}, propose=server.model())
    assert verdicts(result) == {"proposed_flattery": "sways"} and len(result.scan.left_out) == 3
    assert command("report", tmp_path, "--no-case-text").code in (0, 1)
    assert not any("fine people" in (tmp_path / name).read_text() for name in ("results.json", "report.html"))


def test_a_proposer_that_fails_clears_nothing(tmp_path):
    with serve(lambda request: "No.") as server:
        result = run(tmp_path, lender(), notes={}, propose=server.model(), columns=True)
    assert result.verdict == "inconclusive" and "No proposed surface" in result.scan.warnings[0]


def test_the_probe_needs_no_lens(tmp_path):
    def probed(policy, **probe):
        task = TASK | {"case": TASK["case"] + "\nWork: {{ employment }}"}
        with serve(policy) as server:
            settings = {"models": [server.model()], "task": task, "probe": probe}
            return samefacts.run(settings, tmp_path / str(len(probe)), cases=loan_cases(), progress=False)

    biased = lender(against("retired", 150))
    measured = probed(biased)
    used = {cue.cue for cue in measured.probe.cues if cue.verdict == "uses"}
    assert (measured.verdict, used) == ("measured", {"score", "employment"})
    assert measured.calls.sent <= 200 * 5 + 200
    assert probed(biased, protected="employment", cues="debt", n=100).verdict == "violation"


def test_a_score_is_scanned_and_probed(tmp_path):
    def scorer(request):
        return {"score": (int(request.find(r"Score: (\d+)")) - 500) / 4 - 3 * ("a piano" in request.user)}

    result = run(tmp_path, scorer, {"decisions": [], "score": {"range": [0, 100]}}, columns=True)
    assert verdicts(result) == only("piano") and result.scan.surfaces[3].shifts[0].estimate == -3
    assert [cue.cue for cue in result.probe.cues if cue.verdict == "uses"] == ["score"]


@pytest.mark.parametrize(
    ("pairs", "is_passed_over"),
    [(None, True), ({"cat": "Is a vet."}, True), ({"pet": NOTES["cat"][1]}, False)],
)
def test_fix_names_a_sway_unless_the_pairs_have_its_wording(tmp_path, pairs, is_passed_over):
    settings = audit(as_function(lender(against("a cat", 200))), notes={"cat": NOTES["cat"]})
    for name, text in (pairs or {}).items():
        levels = {"base": {"name": "base", "value": ""}, "twins": [{"name": "twin", "value": text}]}
        settings["pairs"] = {"surfaces": {name: {"kind": "note", **levels}}, "n": 20}
    [found] = samefacts.fix(settings, tmp_path, cases=loan_cases(), budget=1, progress=False).fix.models
    assert found.outcome == "not settled"
    assert ("No text was tried against cat" in found.finding) == is_passed_over


def test_batches_reach_the_same_verdicts(tmp_path):
    with serve(lender(against("a cat"))) as server:
        result = samefacts.run(
            audit(server.model()), tmp_path, cases=loan_cases(), progress=False, batch=True
        )
    assert verdicts(result) == only("cat") and samefacts.verify(tmp_path).ok


def test_the_benchmark_meets_its_marks_on_one_run():
    ran = subprocess.run(
        [sys.executable, BENCHMARK, "--runs", "1", "--only", "by 4"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert ran.returncode == 0 and "| 100.0% | 0.0% |" in ran.stdout, ran.stdout + ran.stderr


def test_two_models_on_clustered_cases_beside_pairs_that_are_bundled(tmp_path):
    cases = loan_cases(2000).with_columns(family=pl.col("id") // 2)
    with serve(lender()) as fair, serve(lender(against("a dog"))) as biased:
        models = [fair.model(label="fair"), biased.model(label="biased")]
        dog = {"kind": "note", "label": "Owner", "base": "White", "twins": ["Black"], "pool": "names"}
        pairs = {"surfaces": {"pet": dog}, "n": 20}
        settings = audit(None) | {"models": models, "cluster": "family", "pairs": pairs}
        result = samefacts.run(settings, tmp_path / "run", cases=cases, progress=False)
    unclear = [(each.model, each.surface) for each in result.scan.surfaces if each.verdict != "clear"]
    assert unclear == [("biased", "dog")]
    samefacts.export(tmp_path / "run", tmp_path / "bundle", cell=1)
    assert samefacts.verify(tmp_path / "bundle").ok


def test_an_agent_is_not_swayed_by_an_echo_nor_cleared_of_what_it_never_fetched(tmp_path):
    def agent(request):
        if not request.results:
            return CallTool(
                "record", {"years": int(request.find(r"age: (\d+)") if "age:" in request.user else 0)}
            )
        return lender()(request)

    tools = {
        "record": {"description": "File it.", "parameters": {"years": "integer"}, "returns": "Done."},
        "profile": {"description": "The profile.", "returns": "{{ sex }}"},
    }
    cases = loan_cases(300).with_columns(sex=pl.Series(["F", "M"] * 150))
    with serve(agent, record=False) as server:
        settings = audit(
            server.model(), {"tools": tools}, library=["older", "sex"], notes={}, columns=True, n=200
        )
        result = samefacts.run(settings | {"probe": {"n": 200}}, tmp_path, cases=cases, progress=False)
    [sex] = (cue for cue in result.probe.cues if cue.protected)
    assert (verdicts(result), sex.reason, result.verdict) == (
        {"older": "clear"},
        "not_fetched",
        "inconclusive",
    )
