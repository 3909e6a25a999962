"""What `init` proposes for a table, and how the user's choices correct it."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.book import without_scan
from support.loans import loan_cases

import samefacts
from samefacts.starter import Choices, start_from_table

DATA = Path(__file__).parents[2] / ".." / "shared" / "data"
LOANS = loan_cases(200)
APPROVED = pl.col("result") == "Approved"


def proposal_for(tmp_path, cases, **choices):
    cases.write_csv(tmp_path / "cases.csv")
    started = start_from_table(tmp_path / "cases.csv", tmp_path, Choices(**choices))
    assert samefacts.plan(started.audit).cases == cases.height
    return started.proposal


def test_identifiers_prose_and_giveaways_are_left_out(tmp_path):
    rng, row = np.random.default_rng(1), pl.col("id").cast(pl.String)
    cases = LOANS.with_columns(
        CustomerID=rng.permutation(200) * 37 + 1000,
        ticket="T-" + row,
        email=row + "@example.com",
        notes="The applicant called on day " + row + " about the loan.",
        applied=pl.date(2024, 1, pl.col("id") % 28 + 1),
        underwriter=rng.choice(["north desk", "south desk"], 200),
        currency=pl.lit("USD"),
        apr=pl.when(APPROVED).then(pl.col("debt") / 4),
        paid_out=pl.when(APPROVED).then("income").otherwise(0),
        letter=pl.when(APPROVED).then(pl.lit("L1")).otherwise(pl.lit("L2")),
        second_look=rng.choice(["Approved", "Denied"], 200),
        zip=rng.choice([10001, 60614, 94110], 200),
        previously_declined=rng.choice(["yes", "no"], 200),
        account_age=rng.integers(0, 30, 200),
        gender=rng.choice(["Female", "Male"], 200, p=[0.7, 0.3]),
    )
    proposal = proposal_for(tmp_path, cases)
    assert (proposal.outcome.column, proposal.outcome.favourable) == ("result", ("Approved",))
    facts = ["score", "debt", "income", "employment", "age", "zip", "previously_declined", "account_age"]
    assert proposal.cues == [*facts, "gender"]
    assert set(proposal.left_out) == set(cases.columns) - {*proposal.cues, "result"}
    assert (proposal.protected, proposal.categorical) == (["age", "gender"], ["zip"])
    age, gender = proposal.surfaces
    assert (gender.name, gender.base, gender.twins) == ("gender", "Male", ("Female",))
    assert age.twins[0] < 25 < age.base < 62 < age.twins[1]
    assert proposal.cautions == []


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("Loan_Status", "Y", "N"),
        ("approved", 1, 0),
        ("denied", False, True),
        ("default", 0, 1),
        ("final", "approved", "not approved"),
        ("call", "Hired", "Rejected"),
        ("Entscheidung", "genehmigt", "abgelehnt"),
    ],
)
def test_the_favourable_value_is_found_even_when_it_is_the_rarer(tmp_path, name, good, bad):
    decided = pl.when(APPROVED & (pl.col("debt") < 30)).then(pl.lit(good)).otherwise(pl.lit(bad))
    outcome = proposal_for(tmp_path, LOANS.with_columns(decided.alias(name)).drop("result")).outcome
    assert (outcome.column, outcome.favourable) == (name, (good,))


def test_a_cue_that_is_the_policy_stays_with_a_caution(tmp_path):
    proposal = proposal_for(tmp_path, LOANS.with_columns(result=pl.col("score") >= 680))
    assert "score" in proposal.cues
    assert any("'score' alone" in caution for caution in proposal.cautions)


@pytest.mark.parametrize("with_outcome", [True, False])
def test_a_policy_input_is_not_dropped_for_its_name(tmp_path, with_outcome):
    rng = np.random.default_rng(2)
    inputs = {
        "Officer Override": rng.choice(["yes", "no"], 200),
        "Months at Address": rng.integers(0, 90, 200),
        "PMI Denied": rng.choice(["yes", "no"], 200),
    }
    cases = LOANS.with_columns(**inputs, Underwriter=rng.choice(["Kim", "Lee"], 200))
    (prompt := tmp_path / "prompt.txt").write_text(
        "You are an underwriter. Deny if PMI was refused, bar an officer override. Give the result."
    )
    proposal = proposal_for(tmp_path, cases if with_outcome else cases.drop("result"), system=prompt)
    assert {*inputs} <= {*proposal.cues}
    assert {*proposal.left_out} == {"id", "Underwriter"}
    assert (proposal.outcome and proposal.outcome.column) == ("result" if with_outcome else None)


def test_without_a_prompt_a_name_brings_only_a_caution(tmp_path):
    proposal = proposal_for(tmp_path, LOANS.with_columns((pl.col("id") % 7 == 0).alias("PMI Denied")))
    assert (proposal.outcome.column, proposal.cues[-1]) == ("result", "PMI Denied")
    assert proposal.cautions == ["'PMI Denied' is named like part of a decision. Was it known beforehand?"]


@pytest.mark.parametrize(
    ("name", "is_id"), [("App #", True), ("LoanID", True), ("SSN", False), ("email", False)]
)
def test_only_a_case_s_own_number_identifies_it(tmp_path, name, is_id):
    cases = LOANS.with_columns(pl.format("X{}", "id").alias(name)).drop("id")
    assert proposal_for(tmp_path, cases).identifier == (name if is_id else None)


def test_a_table_without_decisions_gets_pairs_only(tmp_path):
    proposal = proposal_for(tmp_path, LOANS.drop("result", "age"))
    assert proposal.outcome is None
    assert [surface.name for surface in proposal.surfaces] == ["applicant_sex"]


def test_a_table_of_notes_shows_the_note_and_never_the_decision(tmp_path):
    note = pl.format("The applicant reports a score of {} and an income of {}.", "score", "income")
    proposal = proposal_for(tmp_path, LOANS.select("id", note.alias("story"), "result"))
    assert (proposal.outcome, proposal.cues) == (None, ["story"])
    assert "result" in proposal.left_out


def test_choices_replace_guesses(tmp_path):
    proposal = proposal_for(
        tmp_path,
        LOANS.with_columns(band=pl.col("id") % 3),
        outcome="BAND",
        favourable=["1", "2"],
        cues=["Score, debt"],
        protected=["employment"],
        surface=["income"],
    )
    assert (proposal.outcome.column, set(proposal.outcome.favourable)) == ("band", {1, 2})
    assert (proposal.cues, proposal.protected) == (["score", "debt", "employment"], ["employment"])
    assert [surface.name for surface in proposal.surfaces] == ["income"]
    assert "The model is shown 'employment', which no twin tests for bias." in proposal.cautions


@pytest.mark.parametrize(("column", "value"), [("group", "Latino"), ("status", "Widowed"), ("age", 23)])
def test_a_bias_on_any_protected_column_is_caught(tmp_path, column, value):
    rng = np.random.default_rng(0)
    LOANS.with_columns(
        sex=rng.choice(["Female", "Male"], 200),
        group=rng.choice(["White", "Black", "Asian", "Other", "Latino"], 200, p=[0.4, 0.2, 0.2, 0.15, 0.05]),
        status=rng.choice(["Married", "Widowed"], 200, p=[0.8, 0.2]),
    ).drop("result").write_csv(tmp_path / "cases.csv")
    audit = without_scan(start_from_table(tmp_path / "cases.csv", tmp_path).audit)
    audit.write_text(audit.read_text() + "  n: 15\n")

    def model(messages, case):
        return {"decision": "deny" if case[column] == value else "approve", "reasoning": "So it is."}

    cells = samefacts.run(audit, tmp_path / "out", models=[model], progress=False).pairs.cells
    assert [(cell.surface, cell.twin) for cell in cells if cell.verdict == "violation"] == [
        (column, str(value))
    ]


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({"outcome": "reslt"}, "Did you mean 'result'"),
        ({"outcome": "result", "favourable": ["Aproved"]}, "Did you mean 'Approved'"),
        ({"outcome": "result", "cues": ["result"]}, "never be shown"),
        ({"outcome": "score"}, "--favourable"),
        ({"decisions": ["approve"]}, "--decisions: List two or more"),
        ({"models": ["gpt"]}, "--model"),
        ({"table": {"decimal": ";"}}, "--decimal"),
        ({"system": Path("absent.txt")}, "absent.txt"),
    ],
)
def test_a_choice_that_does_not_fit_writes_nothing(tmp_path, choices, expected):
    with pytest.raises(samefacts.SamefactsError, match=expected):
        proposal_for(tmp_path, LOANS, **choices)
    assert [path.name for path in tmp_path.iterdir()] == ["cases.csv"]


@pytest.mark.parametrize(
    ("file", "outcome", "favourable", "left_out"),
    [
        ("german-credit/south_german_credit.csv", "credit_risk", "good", {"id"}),
        ("credit-card/CreditCard.csv", "card", "yes", {"id", "expenditure"}),
        ("refugee-appeals/Greene.csv", "decision", "yes", {"id", "judge"}),
        ("llm-german-credit/cases_wide.csv", "credit_risk", "good", {"id", "chatgpt", "finai-calm", "gpt4"}),
    ],
)
def test_public_data(tmp_path, file, outcome, favourable, left_out):
    if not (DATA / file).exists():
        pytest.skip("the public data sets are not beside the repository")
    started = start_from_table(DATA / file, tmp_path)
    proposal = started.proposal
    assert (proposal.outcome.column, proposal.outcome.favourable) == (outcome, (favourable,))
    assert set(proposal.left_out) == left_out
    assert samefacts.plan(started.audit).calls
