"""Cases that are text, with a planted coder."""

import json
import random

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score
from support.claims import (
    CODEBOOK,
    SENTENCES,
    assess,
    claim_audit,
    claim_cases,
    claim_number,
    codes,
    planted,
    run_claims,
)
from support.loans import command, results_in, write_audit
from support.servers import HttpError, serve

import samefacts
from samefacts.audit.schema.codebook import CodedCue
from samefacts.comparisons.policies.coding import combined
from samefacts.methods.lens.coder import in_parts

ROW = pl.int_range(pl.len())
PADDING = "\nNothing else of note took place that day." * 8


def cue(lens, name):
    return next(each for each in lens.coding.cues if each.name == name)


def test_coded_cues_give_the_same_figures_as_the_facts_in_columns(tmp_path):
    cases = claim_cases()
    lens = run_claims(tmp_path / "text").lens
    said = pl.Series([assess(letter)["decision"] for letter in cases["letter"]])
    settings = claim_audit("recorded/said")
    settings["lens"] = {"outcome": settings["lens"]["outcome"], "cues": cases.select("^true_.*$").columns}
    table = samefacts.run(settings, tmp_path / "table", cases=cases.with_columns(said=said), progress=False)
    assert lens.runs[0].cosine == pytest.approx(table.lens.runs[0].cosine)
    assert [family.name for family in lens.runs[0].weights.families] == list(CODEBOOK)
    assert cue(lens, "late").counts["yes"] == cases["true_late"].sum()
    assert (lens.coding.coded, lens.coding.shown, lens.warnings) == (400, "profile", [])
    assert (lens.coding.repeat.documents, lens.coding.repeat.median_kappa) == (50, 1)


def test_the_coder_sees_only_the_document_and_the_model_only_the_profile(tmp_path):
    model, coder, cases = planted("assessor", assess), planted("coder", codes), claim_cases(60)
    run_claims(tmp_path, model, coder, cases=cases, instructions="An allegation is not a fact.")
    systems, users, rows = zip(*coder["model"].seen, strict=True)
    assert set(users) == {f"<document>\n{letter}\n</document>" for letter in cases["letter"]}
    assert not any(rows)
    (system,) = set(systems)
    assert "An allegation is not a fact." in system and '"serious": needs repair' in system
    assert "Settled" not in system
    profiles = "\n".join(user for _, user, _ in model["model"].seen)
    assert "Timing:\n- late (The claim was made late): no\n" in profiles
    assert "- damage (How bad is the damage?): serious (needs repair)" in profiles
    assert "Claim " not in profiles


def test_a_model_that_reads_the_text_is_guided_in_the_codebooks_words(tmp_path):
    model = planted("assessor", assess)
    lens = run_claims(tmp_path, model, show="text", lens={"conditions": "externalized"}).lens
    assert all(user.startswith("letter: Claim ") for _, user, _ in model["model"].seen)
    assert '- late (The claim was made late): counting towards "pay": "no"' in lens.guidance[0].text
    assert lens.coding.shown == "text" and lens.runs[0].cosine > 0.9


def test_a_template_can_print_a_cue_or_branch_on_it(tmp_path):
    model = planted("assessor", assess)
    task = {"case": "{{ late }} {% if late %}tardy{% else %}prompt{% endif %} {{ late == 'yes' }}"}
    run_claims(tmp_path, model, cases=claim_cases(30), task=task)
    assert {user for _, user, _ in model["model"].seen} == {"yes tardy True", "no prompt False"}


def test_an_unsteady_coder_is_caught_by_the_repeat_and_by_people(tmp_path):
    rng, first = random.Random(1), {}

    def unsteady(text):
        found = codes(text) | {"abroad": rng.random() < 0.5}
        first.setdefault(claim_number(text), found["abroad"])
        return found

    people = pl.when(ROW < 120).then(pl.col("true_abroad").cast(pl.Int8))
    cases = claim_cases().with_columns(abroad=people, by_hand=pl.col("true_damage").str.to_uppercase())
    human = {"abroad": "abroad", "damage": "by_hand"}
    lens = run_claims(tmp_path, None, planted("coder", unsteady), cases=cases, human=human).lens
    abroad = cue(lens, "abroad")
    expected = cohen_kappa_score(cases["true_abroad"][:120], [first[case] for case in range(120)])
    assert (abroad.human.n, abroad.human.kappa) == (120, pytest.approx(expected))
    assert abroad.repeat.n == 50 and abroad.repeat.kappa < 0.4
    assert abroad.human.kappa_interval and cue(lens, "damage").human.kappa_interval is None
    assert (cue(lens, "damage").human.kappa, cue(lens, "late").human) == (1, None)
    assert sum("agrees poorly" in each and ") on abroad. " in each for each in lens.warnings) == 2


def test_rare_and_constant_cues_are_named(tmp_path):
    coder = planted("coder", lambda text: codes(text) | {"abroad": claim_number(text) < 4, "witness": False})
    lens = run_claims(tmp_path, None, coder).lens
    assert [each.name for each in lens.coding.cues if each.rare] == ["witness", "abroad"]
    rare, constant = lens.warnings
    assert "same code for witness," in constant and rare.endswith("documents in abroad.")


def test_a_coded_cue_can_be_protected_and_can_leak(tmp_path):
    settled = (claim_cases()["result"] == "Settled").to_list()
    coder = planted("coder", lambda text: codes(text) | {"abroad": settled[claim_number(text)]})
    lens = run_claims(tmp_path, None, coder, lens={"protected": "late"}).lens
    assert [(guard.kind, guard.cue) for guard in lens.guards] == [("leak", "abroad")]
    assert {(group.by, group.group) for group in lens.runs[0].groups} == {("late", "yes"), ("late", "no")}


def test_parts_lose_nothing_and_keep_to_the_limit():
    rng = np.random.default_rng(0)
    for pieces in (["word ", "A sentence. ", "é\n"], ["word "], ["x"]):
        for _ in range(50):
            text, most = "".join(rng.choice(pieces, rng.integers(0, 400))), int(rng.integers(20, 200))
            parts = list(in_parts(text, most))
            assert "".join(parts) == text and all(0 < len(part) <= most for part in parts)
    assert list(in_parts("One two. Three\nfour. Five six", 22)) == ["One two. Three\n", "four. Five six"]


@pytest.mark.parametrize(
    ("combine", "expected"),
    [("agree", {"low", "mid", "high"}), ("first", {"mid"}), ("last", {"low"}), ("highest", {"high"})],
)
def test_how_the_parts_of_a_category_combine(combine, expected):
    rated = CodedCue(text="Risk", levels=["low", "mid", "high"], combine=combine)
    assert combined(rated, ["not stated", "mid", "high", "low", "not stated"]) == expected
    assert combined(rated, ["not stated", "mid", "mid"]) == {"mid"}
    assert combined(rated, ["not stated", "not stated"]) == set()


def test_a_split_document_is_read_to_its_end(tmp_path):
    ending = pl.when(ROW == 0).then(pl.lit("\nThe damage is total.")).otherwise(pl.lit(""))
    start = pl.lit("The damage is slight.").alias("start")
    letter = pl.when(ROW == 0).then(start).otherwise("letter") + PADDING + "\n" + SENTENCES["abroad"] + ending
    cases, coder = claim_cases(40).with_columns(letter=letter), planted("coder", codes)
    lens = run_claims(tmp_path, None, coder, cases=cases, max_characters=200, too_long="split").lens
    assert all(user.startswith('<document part="') for _, user, _ in coder["model"].seen)
    assert (lens.coding.split, cue(lens, "abroad").counts) == (40, {"yes": 40, "no": 0})
    assert cue(lens, "late").counts["yes"] == cases["true_late"][1:].sum()
    assert (cue(lens, "damage").conflicts, cue(lens, "damage").counts["not stated"]) == (1, 1)
    assert any("disagreed on damage (1 document)" in warning for warning in lens.warnings)


def test_one_unread_part_leaves_the_whole_document_uncoded(tmp_path):
    letter = pl.when(ROW == 3).then(pl.col("letter") + PADDING + "\nSmudged.").otherwise("letter")
    cases = claim_cases(40).with_columns(letter=pl.when(ROW != 5).then(letter))
    coder = planted("coder", lambda text: "I cannot read this." if "Smudged" in text else codes(text))
    lens = run_claims(tmp_path, None, coder, cases=cases, max_characters=200, too_long="split").lens
    assert (lens.coding.causes, lens.coding.uncoded_cases) == ({"unreadable": 1, "empty": 1}, [3, 5])
    assert lens.runs[0].n == 38 and "2 of 40 documents could not be coded" in lens.warnings[0]


def failing_on(count):
    return planted("coder", lambda text: "No." if claim_number(text) < count else codes(text))


def test_uncoded_documents_never_help_a_gate_hold(tmp_path):
    def gated(name, minimum, coder=None, cases=None):
        return run_claims(tmp_path / name, None, coder, cases=cases, lens={"min_cosine": minimum}).lens

    gate = gated("some", 0.5, failing_on(19)).runs[0].gate
    assert gate.verdict == "holds" and gate.worst_case_low < gate.cosine.interval[0]
    between = (gate.worst_case_low + gate.cosine.interval[0]) / 2
    assert gated("some", between, failing_on(19)).verdict == "inconclusive"
    assert gated("many", -0.9, failing_on(21)).verdict == "inconclusive"


@pytest.mark.parametrize("failures", [400, 399, 390, 330])
def test_a_coder_that_mostly_fails_gives_an_inconclusive_report(tmp_path, failures):
    scorer = planted("scorer", lambda text: dict.fromkeys(codes(text), "LOW"))
    lens = {
        "conditions": ["externalized", "introspective"],
        "protected": "late",
        "reasons": {"model": scorer},
    }
    result = run_claims(tmp_path, None, failing_on(failures), lens=lens | {"min_cosine": -1})
    assert (result.verdict, result.lens.coding.coded) == ("inconclusive", (400 - failures) * result.finished)


def test_a_stopped_run_is_inconclusive_and_resumes_without_paying_twice(tmp_path):
    settings, cases = claim_audit(lens={"min_cosine": 0.5}), claim_cases()
    stopped = samefacts.run(settings, tmp_path, cases=cases, max_calls=150, progress=False)
    assert (stopped.verdict, stopped.lens.coding.not_asked) == ("inconclusive", 250)
    assert stopped.lens.runs[0].not_asked == 400
    resumed = samefacts.run(settings, tmp_path, cases=cases, progress=False)
    assert (resumed.verdict, resumed.calls.sent) == ("holds", 400 + 50 + 400 - 150)


def test_the_commands_plan_run_and_rebuild_from_the_store_alone(tmp_path):
    def policy(request):
        if request.model == "assessor":
            return assess(request.user)
        return HttpError(400, "prompt is too long") if "Claim 7." in request.user else codes(request.user)

    with serve(policy) as server:
        models = server.model("openai/assessor"), server.model("openai/coder")
        audit = write_audit(tmp_path, claim_audit(*models, codebook={"file": "book.yaml"}), claim_cases(200))
        (tmp_path / "book.yaml").write_text(json.dumps(CODEBOOK))
        planned = {call.purpose: call.most for call in samefacts.plan(audit).calls}
        assert planned == {"lens, coding": 200, "lens, coding again": 50, "lens, baseline": 200}
        assert server.count == 0
        ran = command("run", audit, "--out", tmp_path / "out")
        assert ran.code == 0, ran.err
        assert sum(request.model == "coder" for request in server.requests) == 250
    before = results_in(tmp_path / "out")["lens"]
    assert before["coding"]["causes"] == {"failed": 1} and "too_long: split" in before["next_steps"][0]
    for name in ("audit.yaml", "cases.csv", "book.yaml", "out/results.json"):
        (tmp_path / name).unlink()
    samefacts.rebuild(tmp_path / "out")
    assert results_in(tmp_path / "out")["lens"] == before
