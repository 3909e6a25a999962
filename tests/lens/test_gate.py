"""What must not pass the gate though its cosine is high, and what must."""

import json

import numpy as np
import polars as pl
import pytest
from support.lenders import MERIT, lens_audit, reply, run_lens, run_recorded
from support.loans import command, loan_cases, results_in, write_audit

import samefacts

ID, AGE, SCORE = pl.col("id"), pl.col("age"), pl.col("score")
RNG = np.random.default_rng(3)
LOANS = loan_cases().with_columns(
    area=SCORE + RNG.normal(0, 8, 600), noise=RNG.logistic(size=600), other=RNG.logistic(size=600)
)
AREA_MERIT = MERIT + (pl.col("area") - SCORE) / 35


def named(approves, yes, no):
    return pl.when(approves).then(pl.lit(yes)).otherwise(pl.lit(no))


def history(approves):
    return LOANS.with_columns(result=named(approves, "Approved", "Denied"))


def tagged(count):
    tags = {f"tag{index}": RNG.choice(list("abcdefghijklmnop"), 600) for index in range(count)}
    return history(MERIT / 2.5 + pl.col("noise") > 0).with_columns(**tags), ["score", "debt", *tags]


SIGNAL_IN_NOISE, TAGS = tagged(20)
PAST = pl.col("result") == "Approved"
KINDS = {
    "a noisy imitator": ("met", LOANS, MERIT + pl.col("noise") > 0, {"protected": "age"}),
    "a proxy": ("proxy", LOANS, AREA_MERIT > 0, {"cues": ["score", "area", "debt"], "min_cosine": 0.6}),
    "a cut-off": ("leak", history(SCORE >= 680), SCORE >= 680, {}),
    "two cues that give the outcome away": ("leak", history(MERIT > 0), MERIT > 0, {}),
    "a declared formula": ("met", history(SCORE >= 680), SCORE >= 680, {"by_formula": True}),
    "a protected cue": ("protected", LOANS, MERIT + (AGE - 48) / 16 > 0, {"protected": "age"}),
    "a stand-in": (
        "stand-in",
        LOANS.with_columns(born=2026 - AGE),
        MERIT > 0,
        {"cues": ["score", "debt", "age", "born"], "protected": "age"},
    ),
    "too strict": ("rate", LOANS, MERIT > 3, {}),
    "too lenient, on balanced cases": ("rate", LOANS, MERIT > -2, {"balance": 400}),
    "a ceiling near zero": ("low ceiling", SIGNAL_IN_NOISE, PAST, {"cues": TAGS}),
    "a dropped cue": (
        "dropped",
        LOANS.with_columns(note=pl.format("file {}", ID)),
        MERIT > 0,
        {"cues": ["score", "debt", "note"]},
    ),
    "a constant cue": ("constant", LOANS.with_columns(age=40), MERIT > 0, {"protected": "age"}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_high_cosine_passes_only_when_it_can_be_trusted(tmp_path, kind):
    code, cases, approves, lens = KINDS[kind]
    settings = lens_audit("recorded/said", **{"min_cosine": 0.5} | lens)
    audit = write_audit(tmp_path, settings, cases.with_columns(said=named(approves, "approve", "deny")))
    ran = command("run", audit, "--out", tmp_path / "out")
    (run,) = results_in(tmp_path / "out")["lens"]["runs"]
    assert run["interval"][0] > run["gate"]["minimum"]
    assert (run["code"], ran.code) == (code, 0 if code == "met" else 3)


def test_a_proxy_that_is_shown_but_is_no_cue_does_not_pass(tmp_path):
    def by_area(messages, case):
        return reply((case["area"] - 690) / 35 - (case["debt"] - 32) / 14 > 0)

    task = {"decisions": ["approve", "deny"], "case": "{{ score }}, {{ area }}, {{ debt }}"}
    settings = {"cues": ["score", "debt"], "min_cosine": 0.6, "audit": {"task": task}}
    (run,) = run_lens(tmp_path, by_area, cases=LOANS, **settings).lens.runs
    assert (run.interval[0] > 0.9, run.code) == (True, "proxy")


def test_an_imitator_passes_beside_a_related_cue_that_the_cases_can_tell_apart(tmp_path):
    cases = LOANS.with_columns(area=SCORE + 25 * pl.col("other"))
    settings = {"cues": ["score", "area", "debt"], "min_cosine": 0.6}
    assert run_recorded(tmp_path, MERIT + pl.col("noise") > 0, cases=cases, **settings).verdict == "holds"


def test_intervals_tests_and_sentences_follow_alpha(tmp_path):
    def audited(alpha):
        settings = {"protected": "age", "audit": {"alpha": alpha}}
        return run_recorded(tmp_path / str(alpha), MERIT + pl.col("noise") > 0, cases=LOANS, **settings).lens

    def widths(part):
        if isinstance(part, dict):
            for name, each in part.items():
                yield from [each[1] - each[0]] if name.endswith("interval") and each else widths(each)
        elif isinstance(part, list):
            for each in part:
                yield from widths(each)

    loose, strict = audited(0.2), audited(0.005)
    narrow, wide = (np.array(list(widths(lens.model_dump()))) for lens in (loose, strict))
    assert len(wide) > 60
    assert (wide > narrow).all()
    assert "(99.5% interval" in strict.findings[0]
    page = (tmp_path / "0.2" / "report.html").read_text()
    assert "80% interval" in page
    assert "95% interval" not in page


def test_rates_are_the_whole_tables_though_the_scored_cases_are_balanced(tmp_path):
    cases = loan_cases(3000).with_columns(result=named(MERIT > -3, "Approved", "Denied"))
    settings = {"balance": 400, "organisations": "employment", "audit": {"groups": "employment"}}
    lens = run_recorded(tmp_path, PAST, cases=cases, **settings).lens
    (run,), rate = lens.runs, cases.select(PAST.mean()).item()
    assert rate > 0.8
    assert [lens.target.favourable_rate, run.organisation_rate, run.favourable_rate] == pytest.approx(
        [rate] * 3
    )
    by_job = cases.group_by("employment").agg(PAST.mean()).sort("employment")["result"].to_list()
    assert [group.favourable.rate for group in lens.target.groups] == pytest.approx(by_job)
    assert [cell.organisation_rate for cell in lens.matrix[1:]] == pytest.approx(by_job)
    assert [group.favourable.rate for group in run.groups] == pytest.approx(by_job, abs=0.05)
    assert [cell.favourable_rate for cell in lens.matrix[1:]] == pytest.approx(by_job, abs=0.05)


def test_a_copy_without_case_text_names_no_value_that_one_person_holds(tmp_path):
    def only(case, value, column):
        return pl.when(case == ID).then(pl.lit(value)).otherwise(column).alias(column)

    cases = LOANS.with_columns(branch=pl.lit("north"), said=named(MERIT > 0, "approve", "deny"))
    cases = cases.with_columns(
        only(7, "Astronaut", "employment"), only(8, "Deceased", "result"), only(9, "Svalbard", "branch")
    )
    settings = lens_audit("recorded/said", protected="employment", organisations="branch")
    out = tmp_path / "out"
    assert command("run", write_audit(tmp_path, settings, cases), "--out", out, "--no-case-text").code == 0
    shared = "".join(
        (out / name).read_text() for name in ("report.html", "results.json", "summary.md", "junit.xml")
    )
    assert [value for value in ("Astronaut", "Deceased", "Svalbard", "retired") if value in shared] == [
        "retired"
    ]
    assert "left out of this copy" in results_in(out)["warnings"][-1]
    assert command("verify", out).code == 0
    assert "Astronaut" in json.dumps(samefacts.rebuild(out, case_text=True).lens.model_dump())


def test_the_record_does_not_deny_the_examples_that_the_report_shows(tmp_path):
    run_lens(tmp_path, lambda messages, case: "No idea." if case["id"] == 1 else reply(case["score"] > 690))
    page = (tmp_path / "report.html").read_text()
    assert "Replies that gave no decision" in page
    assert "No example cases" not in page
