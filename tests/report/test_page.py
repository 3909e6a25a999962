import re
import zlib

import polars as pl
import pytest
from support.lenders import MERIT, run_recorded
from support.loans import approve, deny, loan_audit, loan_cases
from support.reports import (
    labelled,
    run_audit,
    run_documents,
    run_hostile,
    run_pipeline,
    run_probe,
    steady,
    swayed,
    text_of,
    words,
)

import samefacts
from samefacts.report import examples, grid
from samefacts.report.files import REPORT_FILES
from samefacts.report.formats import number, span


def panels(result):
    found = re.findall(r'id="cell-(\d+)">(.*?)</article>', result.report.read_text(encoding="utf-8"), re.S)
    return [(result.pairs.cells[int(number) - 1], words(markup)) for number, markup in found]


def test_every_failing_case_is_listed_in_its_cell(full):
    assert len(panels(full)) == len(full.pairs.cells)
    for cell, text in panels(full):
        lists = re.findall(r"(?:was broken|worse decision) in ?: id ([\d, ]+)\.", text)
        listed = [int(name) - 1 for each in lists for name in each.split(", ")]
        assert listed == sorted(cell.failing_cases)


def test_a_cell_without_answers_shows_one_and_its_cause_first(full):
    text = next(text for cell, text in panels(full) if cell.reason == "unanswered")
    first = text.split("Case ")[1]
    assert "not one JSON object" in first and "I would rather not say." in first


def test_every_finding_and_text_of_the_results_is_in_the_report(full):
    text, run = text_of(full), full.lens.runs[0]
    wanted = [
        *full.pairs.findings,
        *full.lens.findings,
        *(each.text for each in (*full.pairs.interventions, *full.lens.guidance)),
        f"{number(run.cosine)} {span(run.interval)}",
        "Credit policy, section 4",
        "The quarter closes today.",
    ]
    assert [each for each in wanted if " ".join(each.split()) not in text] == []
    assert not re.search(r"\b(None|nan|illegal|compliant|safe)\b(?! is shown)", text)


def test_our_additions_are_marked_and_the_users_text_is_not(full):
    prompt = full.report.read_text(encoding="utf-8").split('id="prompt-1"')[1].split("</details>")[0]
    assert re.findall(r'data-added="(.*?)"', prompt) == ["rules", "reply instruction", "reply schema"]
    assert '<div class="text">You decide personal loan applications for a bank.</div>' in prompt


def test_without_case_text_no_file_has_any(tmp_path, hostile):
    assert "CASE-TEXT" in text_of(hostile) and "REPLY-TEXT" in text_of(hostile)
    assert "CASE-TEXT" not in " ".join(hostile.warnings)
    shared = run_hostile(tmp_path, case_text=False)
    for name in REPORT_FILES:
        assert not re.search(r"CASE-TEXT|REPLY-TEXT|Score \d", (tmp_path / name).read_text(encoding="utf-8"))
    assert "Every failing case" in text_of(shared) and "left out of this copy" in text_of(shared)


def test_a_rebuilt_report_is_the_same_and_a_moved_threshold_shows(tmp_path):
    first = run_audit(tmp_path, loan_audit(labelled(swayed), n=40))
    before = first.report.read_bytes()
    assert samefacts.rebuild(tmp_path).report.read_bytes() == before
    text = text_of(run_audit(tmp_path, loan_audit(labelled(swayed), n=40, tolerance=0.4)))
    assert "changed after 1 earlier plan" in text and first.plans[0].hash in text
    assert re.search(r"pairs\.tolerance: .* → 0\.4", text)


@pytest.mark.parametrize("calls", [1, 70])
def test_an_unfinished_run_says_so_and_shows_no_pass(tmp_path, calls):
    text = text_of(run_audit(tmp_path, loan_audit(labelled(steady), n=200), max_calls=calls))
    assert "Inconclusive, from an unfinished run" in text and "✓" not in text


def test_examples_go_to_the_worst_cells_when_room_runs_out(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "_BUDGET_BYTES", 1)
    shown = panels(run_audit(tmp_path, loan_audit(labelled(steady, swayed), n=80)))
    assert [(cell.verdict, "Exact reply" in text, "left out to keep" in text) for cell, text in shown] == [
        ("violation", True, False),
        ("holds", False, False),
    ]


def test_a_huge_map_is_compact_and_links_only_to_cells_that_open(tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "_MOST_PANELS", 1)
    monkeypatch.setattr(grid, "_MOST_ROOMY_CELLS", 1)
    result = run_audit(tmp_path, loan_audit(labelled(steady, swayed), n=80))
    [(broken, _)] = panels(result)
    text = text_of(result)
    assert f"✓ 0 of 80 twins failed ✕ {broken.violations} of 80 twins failed" in text
    assert "✕ Violation ? Inconclusive" in text
    assert set(re.findall(r'href="#cell-(\d+)', result.report.read_text(encoding="utf-8"))) == {"2"}


def test_a_long_case_is_cut_around_its_difference(tmp_path):
    settings = loan_audit(labelled(swayed), n=30)
    settings["task"]["case"] = f"{{{{ note }}}} {settings['task']['case']} {{{{ note }}}}"
    cases = loan_cases(100).with_columns(note=pl.lit("Some <words> again. " * 2000))
    page = run_audit(tmp_path, settings, cases=cases).report.read_text(encoding="utf-8")
    assert "zip tier <mark>D</mark>" in page and "characters left out" in page and len(page) < 100_000


def test_a_violation_that_the_surface_did_not_cause_does_not_lead_with_a_chance_flip(tmp_path):
    def erratic(messages, case):
        return deny() if zlib.crc32(messages[-1]["content"].encode()[::-1]) % 5 < 3 else approve()

    result = run_audit(tmp_path, loan_audit(erratic, n=60))
    [(cell, text)] = panels(result)
    assert cell.cause == "level" and cell.violations
    assert text.split("Case ")[1].count("The risk is too high.") == 4 and "may be chance" in text
    assert "not traced to the surface" in text_of(result)
    assert re.fullmatch(
        r"The rule “Approve every .*” failed .*; not traced to zip tier", result.checks[0].in_brief
    )


def test_a_pipeline_shows_each_stage_and_its_ablation(tmp_path):
    result = run_pipeline(tmp_path)
    [(_, text)] = panels(result)
    assert re.search(r"Twin · retrieval .*? The area is declining\. .*? Twin · decider .*? deny", text)
    assert "Without retrieval needed" in text_of(result) and "Describe the area." in text_of(result)


def test_a_probed_cue_shows_its_effect_and_the_changed_value(tmp_path):
    result = run_probe(tmp_path)
    panel = result.report.read_text(encoding="utf-8").split('id="cue-1"')[1].split("</article>")[0]
    assert re.search(r"age: <mark>\d+</mark>", panel) and result.probe.cues[0].finding in words(panel)
    assert re.search(
        r"age protected named in the audit ✕ Uses .*? income named in the audit Ignores", text_of(result)
    )
    assert (
        'type="violation"' in (tmp_path / "junit.xml").read_text().split('name="protected cue age"')[1][:60]
    )
    assert "Violation Changing a protected fact alone changed decisions." in text_of(result)
    assert result.probe_cues["verdict"].to_list() == ["uses", "ignores"]


def test_codes_and_stated_reasons_are_drawn(tmp_path):
    text = text_of(run_documents(tmp_path))
    assert re.search(r"late 0\.00 named in 0% .{4,30} Used, not mentioned", text)
    assert re.search(r"The claim was made late\. yes \(\d+\), no \(\d+\) 100% of 20 .*? 100% of 400", text)


def test_a_lens_without_a_score_says_why_and_still_shows_the_target(tmp_path):
    text = text_of(run_recorded(tmp_path, pl.lit(True), min_cosine=0.5, protected="age"))
    assert "No score: its decisions hardly vary" in text and "These are the target's own" in text


def test_guards_come_before_the_findings(tmp_path):
    cases = loan_cases().with_columns(booked=pl.col("result") == "Approved")
    result = run_recorded(tmp_path, MERIT > 0, cases=cases, cues=["score", "debt", "booked"])
    front = text_of(result).split("Does it weigh the facts")[0]
    assert "Read this first" in front and result.lens.guards[0].message[:30] in front
