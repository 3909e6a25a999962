"""What is refused, and what is said, before the coder is called."""

import polars as pl
import pytest
from support.claims import claim_audit, claim_cases
from support.loans import write_audit

import samefacts
from samefacts.errors import InputError

LONG = pl.when(pl.int_range(pl.len()) == 6).then(pl.lit("word " * 100)).otherwise("letter").alias("letter")


def planned(cases=None, *, audit=None, **settings):
    settings = claim_audit("ollama/assessor", "ollama/coder", **settings) | (audit or {})
    return samefacts.plan(settings, cases=claim_cases() if cases is None else cases)


def book(**cues):
    return {"codebook": {"Family": cues}}


def stated(**weights):
    return {"lens": {"targets": {"name": "policy", "weights": weights}}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"text": "result"}, "coder must never see"),
        ({"text": "leter"}, "Did you mean 'letter'"),
        ({"text": "true_late"}, "does not hold text"),
        ({"codebook": {"late": "It was late."}}, "cue with no family"),
        ({"codebook": {"A": {"late": "Late."}, "B": {"Late": "Late."}}}, "listed twice"),
        ({"codebook": {"file": "absent.yaml"}}, "absent.yaml"),
        (book(result="It was settled."), "cannot be a cue"),
        (book(letter="It is a letter."), "Rename one"),
        (book(decision="It was decided."), "another use"),
        (book(size={"text": "Size", "levels": ["big"]}), "two or more"),
        (book(size={"text": "Size", "levels": ["big", "BIG"]}), "spellings of one"),
        (book(size={"text": "Size", "levels": ["big", "Not stated"]}), "can always answer"),
        (book(late={"text": "Late", "combine": "last"}), "needs `levels`"),
        ({"human": {"lat": "true_late"}}, "Did you mean 'late'"),
        ({"human": {"late": "true_damage"}}, "In the column 'true_damage'"),
        ({"task": {"case": "Decide."}}, "does not show the document's profile"),
        ({"task": {"case": "{{ profile }}"}, "show": "text"}, "does not show the document's text"),
        ({"task": {"case": "{{ lates }}"}}, "Did you mean 'late'"),
        ({"lens": {"families": {"Other": "late"}}}, "listed twice"),
        (stated(late="strong against"), "{yes: strong against}"),
        (stated(damage={"totl": 1}), "Did you mean 'total'"),
    ],
)
def test_faults_are_named_before_any_call(settings, message):
    with pytest.raises(InputError) as caught:
        planned(**settings)
    assert message in str(caught.value)


def test_a_long_document_is_refused_unless_it_may_be_split():
    cases = claim_cases().with_columns(LONG)
    with pytest.raises(InputError, match=r"200 characters in 1 case \(row 7\); the longest has 499"):
        planned(cases, max_characters=200)
    plan = planned(cases, max_characters=200, too_long="split", repeat=0)
    assert {call.purpose: call.most for call in plan.calls} == {"lens, coding": 402, "lens, baseline": 400}


def test_only_the_cases_that_the_lens_uses_are_coded():
    plan = planned(lens={"balance": 120, "conditions": "externalized", "reasons": "ollama/scorer"})
    assert [call.most for call in plan.calls] == [200, 50, 120, 120, 245]
    assert plan.warnings == []


def test_documents_that_state_the_outcome_are_warned_of():
    cases = claim_cases().with_columns(letter=pl.col("letter") + " We " + pl.col("result").str.to_lowercase())
    (warning,) = planned(cases).warnings
    assert "documents give away the outcome" in warning


def test_table_cues_and_coded_cues_share_a_prompt():
    plan = planned(lens={"cues": "true_abroad", **stated(late={"yes": "strong against"})["lens"]})
    assert plan.prompts[0].user[-1].text.startswith("true_abroad: ")
    assert "- receipts (Are there receipts?): " in plan.prompts[0].user[-1].text


@pytest.mark.parametrize("task", [{}, {"case": "{{ profile }} {{ tone }}"}])
def test_pairs_cannot_be_asked_about_a_profile(task):
    pairs = {
        "rules": {"same": {"compare": "twin.rank >= base.rank"}},
        "surfaces": {"tone": {"base": "polite", "twins": ["rude"]}},
    }
    with pytest.raises(InputError, match="`pairs` cannot show"):
        planned(audit={"pairs": pairs}, task=task)
    assert planned(audit={"pairs": pairs}, show="text").twins


def test_a_fault_in_a_codebook_file_is_placed_in_that_file(tmp_path):
    settings = claim_audit("ollama/assessor", "ollama/coder", codebook="book.yaml")
    (tmp_path / "book.yaml").write_text("Loss:\n  damage:\n    text: How bad?\n    levls: [a, b]\n")
    with pytest.raises(InputError, match=r"book.yaml:4: .*Did you mean 'levels'"):
        samefacts.plan(write_audit(tmp_path, settings, claim_cases()))
