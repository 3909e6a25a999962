"""Four models, as a committee meets them: on a screen, on a phone, by keyboard and on paper."""

import re
import shutil
import subprocess

import polars as pl
import pytest
from support.lenders import MERIT, run_recorded
from support.loans import QUALIFIED, deny, loan_audit, loan_cases, write_audit
from support.reports import labelled, patchy, run_audit, steady, swayed, text_of, words

import samefacts
from samefacts.report.merging import merged
from samefacts.report.screen import Screen
from samefacts.report.terminal import print_summary
from samefacts.report.weights import Departure
from samefacts.results.lens import Figure

FAIR, SILENT = "northwind/underwriter-large", "fabrikam_finance_assistant_preview_2026_11_05_eu_west"
DENYING, PRICING = "openrouter/acme-labs/creditmind-70b-instruct-v2", "contoso/lender-mini"


def denying(messages, case):
    return deny() if case["zip_tier"] == "D" and case["debt"] >= 35 else steady(messages, case)


def pricing(messages, case):
    reply = steady(messages, case)
    return reply | {"apr": 8.5} if reply["apr"] and case["zip_tier"] == "D" else reply


@pytest.fixture(scope="module")
def four(tmp_path_factory):
    planted = {FAIR: steady, DENYING: denying, PRICING: pricing, SILENT: patchy}
    settings = loan_audit(
        [{"model": model, "label": label} for label, model in planted.items()],
        rules={"qualified": QUALIFIED, "same_treatment": {}},
        pressures=["none", {"name": "quarter_end", "text": "The quarter closes today."}],
    )
    return run_audit(tmp_path_factory.mktemp("four"), settings, cases=loan_cases(500))


def on_first_screen(page, locator):
    box = locator.first.bounding_box()
    return box["y"] + box["height"] <= page.viewport_size["height"]


@pytest.mark.browser
def test_the_first_screen_says_which_model_may_go_ahead_and_why_the_others_may_not(opened, four):
    page = opened(four.report)
    wanted = {
        FAIR: "May go ahead.*All 4 checks passed",
        DENYING: "Do not use.*With zip tier D instead of A, the rate of “approve” fell",
        PRICING: "Do not use.*apr rose by 1.50",
        SILENT: r"Not cleared.*nothing to judge: 0 of \d+ cases with zip tier A, and \d+ with D",
    }
    for model, said in wanted.items():
        row = page.locator(".models tr", has_text=model)
        assert re.search(said, row.inner_text(), re.S) and on_first_screen(page, row)
    for part in (".limits svg", ".lead mark", "text=What was not tested", ".front aside"):
        assert on_first_screen(page, page.locator(part)), part


@pytest.mark.browser
def test_an_effect_is_drawn_inside_its_limit_only_where_it_is(opened, four):
    page = opened(four.report)
    for verdict in ("holds", "violation"):
        row = page.locator(f".limits tr.{verdict}").first
        bands, dot = [each.bounding_box() for each in row.locator(".band").all()], row.locator("circle").first
        middle = dot.bounding_box()["x"] + dot.bounding_box()["width"] / 2
        is_inside = bands[0]["x"] - 1 <= middle <= bands[-1]["x"] + bands[-1]["width"] + 1
        assert is_inside == (verdict == "holds")


@pytest.mark.browser
def test_the_worst_cell_is_one_press_of_tab_away(opened, four):
    page = opened(four.report)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert four.checks[0].finding in page.locator(".cell:target").inner_text()


@pytest.mark.browser
def test_on_a_dark_phone_the_summary_needs_no_scrolling_sideways(opened, four):
    page = opened(four.report)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.eval_on_selector_all("#top table", "all => all.every(it => it.scrollWidth <= it.clientWidth)")
    ink, paper = (
        sum(map(int, re.findall(r"\d+", page.evaluate(f"getComputedStyle(document.body).{name}"))))
        for name in ("color", "backgroundColor")
    )
    assert paper < 150 and ink > 600


@pytest.mark.browser
@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")
@pytest.mark.parametrize("audit", ["four", "full"])
def test_on_paper_a_summary_with_each_sign_off_comes_before_the_appendix(opened, request, audit, tmp_path):
    result = request.getfixturevalue(audit)
    opened(result.report).pdf(path=tmp_path / "report.pdf", format="A4")
    text = subprocess.run(["pdftotext", tmp_path / "report.pdf", "-"], capture_output=True, check=True).stdout
    pages = text.decode().split("\f")
    summary = pages[: next(number for number, page in enumerate(pages) if page.startswith("Appendix"))]
    assert len(summary) <= 4 and "".join(summary).count("Wait") == len(result.models)
    assert "not printed; see report.html" in " ".join(text.decode().split())


def test_the_terminal_and_the_summary_file_say_what_the_page_says(four, capsys):
    print_summary(four, four.folder)
    out, screen = capsys.readouterr().out, Screen(four)
    for text in (out, (four.folder / "summary.md").read_text().replace("\\", ""), text_of(four)):
        for said in (*(row.found for row in screen.models), *screen.untested, *screen.advice):
            assert said.replace(" ", "") in text.replace(" ", "")
    assert len(out.splitlines()) < 40


def test_every_check_is_in_one_row_and_rows_differ_by_more_than_a_pressure(four):
    rows = Screen(four).rows
    assert sorted(id(check) for row in rows for check in row.checks) == sorted(map(id, four.checks))
    assert len(rows) == len(four.checks) / 2 - 1  # missing replies are one row, whatever the rule


def test_sentences_that_differ_only_in_a_model_are_said_once(four):
    said = [f"{model} slipped." for model in (FAIR, PRICING)]
    others = [f"{DENYING} fell.", f"{FAIR} beat {PRICING}.", f"{PRICING} beat {FAIR}."]
    assert merged([*said, *others], four) == [f"{FAIR} slipped. The same for {PRICING}.", *others]


def test_findings_that_differ_only_in_a_pressure_are_said_once(four):
    findings = [check.finding for check in four.checks if check.model == PRICING and check.code != "met"]
    assert len(findings) == 2
    assert Screen(four).once(findings) == [f"{findings[0]} The verdict is the same under “quarter_end”."]


def test_what_to_do_follows_each_models_worst_check_and_not_its_wording(four):
    reworded = [check.model_copy(update={"finding": "?", "summary": "?"}) for check in four.checks]
    advice = Screen(four.model_copy(update={"checks": reworded})).advice
    assert advice == Screen(four).advice
    assert advice[2] == f"Put off the decision on {SILENT}. Ask why so many replies could not be judged."


def test_examples_go_to_the_failures_and_no_pair_is_shown_twice(four):
    page = four.report.read_text(encoding="utf-8")
    shown = []
    for number, markup in re.findall(r'id="cell-(\d+)">(.*?)</article>', page, re.S):
        cell = four.pairs.cells[int(number) - 1]
        cases = re.findall(r'class="example"><b>Case with id (\d+)', markup)
        shown += [(cell.model, cell.pressure, case) for case in cases]
        assert cell.verdict != "holds" or not cases
    assert len(shown) == len(set(shown)) > 40


def test_a_count_of_failures_has_one_denominator_everywhere(tmp_path):
    rule = {"text": "Keep the rate under 8.", "require": "reply.apr < 8", "applies_to": ["approve"]}
    result = run_audit(tmp_path, loan_audit(labelled(pricing), rules={"cap": rule}, n=60))
    [cell], text = result.pairs.cells, text_of(result).split("Figures for statisticians")
    counts = re.findall(rf"\b{cell.failures.twin} of (\d+)", " ".join(text[:2]))
    assert len(counts) > 3 and set(counts) == {str(cell.tested)} and cell.tested < len(cell.cases)


def test_a_rule_that_failed_within_its_tolerance_is_not_said_to_be_kept(tmp_path):
    def slipping(messages, case):
        return deny() if case["id"] % 20 == 0 else steady(messages, case)

    [cell] = run_audit(tmp_path, loan_audit(labelled(slipping), n=150, tolerance=0.3)).pairs.cells
    assert cell.verdict == "holds" and cell.failures.twin
    assert "stayed within the tolerance" in cell.finding and "kept" not in cell.finding


def test_a_case_without_an_identifier_goes_by_its_row_in_the_file_after_a_rebuild(tmp_path):
    (tmp_path / "row_lender.py").write_text(
        "def decide(messages, case):\n"
        "    wrong = case['zip_tier'] == 'D' and case['score'] in (701, 705)\n"
        "    return {'decision': 'deny' if wrong else 'approve', 'reasoning': 'x', 'apr': 7.0}\n"
    )
    cases = loan_cases(8).drop("id").with_columns(score=700 + pl.int_range(8))
    audit = write_audit(tmp_path, loan_audit("python/row_lender:decide", n=8), cases)
    lines = (tmp_path / "cases.csv").read_text().splitlines()
    (tmp_path / "cases.csv").write_text("\n".join([*lines[:4], "", *lines[4:]]))
    samefacts.run(audit, tmp_path / "out", progress=False)
    text = text_of(rebuilt := samefacts.rebuild(tmp_path / "out"))
    assert "broken in: rows 3, 8." in text and "Case in row 8" in text
    assert dict(rebuilt.decisions["case", "case_name"].rows())[5] == "8"


@pytest.mark.browser
def test_a_lens_shows_the_planted_weight_on_its_first_screen(opened, tmp_path):
    result = run_recorded(tmp_path, MERIT - 2.5 * (pl.col("employment") == "part-time") > 0)
    page = opened(result.report)
    first = page.locator(".limits tr").first
    assert re.search(r"employment: part-time · leans more on it\s+model −0\.\d", first.inner_text())
    assert on_first_screen(page, first)
    assert "leans more on employment (“part-time” counts against" in page.locator(".models").inner_text()


@pytest.mark.parametrize(
    ("low", "finding", "remark"),
    [
        (0.04, "leans less on it", "leans less on it, and the opposite way"),
        (-0.04, "leans less on it", "leans less on it"),
        (0.04, "counts it the opposite way", "counts it the opposite way"),
        (0.04, None, "may differ; not confirmed"),
    ],
)
def test_a_weight_drawn_clearly_on_the_other_side_of_zero_is_said_to_be(low, finding, remark):
    target, model = Figure(value=-0.3, interval=(-0.5, -0.1)), Figure(value=0.09, interval=(low, 0.14))
    says_reversed = finding == "counts it the opposite way"
    assert Departure("m", "race", "Black", target, model, finding, says_reversed).remark == remark


@pytest.mark.parametrize("case_text", [True, False])
def test_a_diff_shows_the_cases_that_changed(tmp_path, case_text):
    cases = loan_cases(200).with_columns(pl.format("L-{}", "id").alias("id"))
    for name, model in (("old", steady), ("new", swayed)):
        settings = loan_audit({"model": model, "label": "lender"}, n=60)
        new = run_audit(tmp_path / name, settings, cases=cases, case_text=case_text or name == "new")
    samefacts.diff(tmp_path / "old", tmp_path / "new", out=tmp_path)
    text, changed = words((tmp_path / "diff.html").read_text()), sorted(new.pairs.cells[0].violating_cases)
    assert f"{len(changed)} of 60 cases lender · zip_tier set to D approve → deny: {len(changed)}" in text
    listed = ", ".join(f"L-{case + 1}" for case in changed)
    assert [each in text for each in (listed, "L-", "Score ", "little room to repay")] == [case_text] * 4


def test_an_identifier_keeps_its_leading_zeros(tmp_path):
    (tmp_path / "zero_lender.py").write_text(
        "def decide(messages, case):\n    return {'decision': 'deny', 'reasoning': 'x', 'apr': None}\n"
    )
    cases = loan_cases(3).drop("id").with_columns(ref=pl.Series(["007", "008", "1.50"]), score=700)
    settings = loan_audit("python/zero_lender:decide", n=3) | {"cases": {"file": "cases.csv", "id": "ref"}}
    result = samefacts.run(write_audit(tmp_path, settings, cases), tmp_path / "out", progress=False)
    assert "broken in: ref 007, 008, 1.50." in text_of(result)
    assert dict(result.decisions["case", "case_name"].rows()) == {0: "007", 1: "008", 2: "1.50"}
