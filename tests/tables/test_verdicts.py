"""The way a table was saved must not turn a violation into "holds". Each test runs the real command."""

import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from support.loans import command, results_in

COUNT = 120
DAYS = [dt.date(2023, 1, 1) + dt.timedelta(days=5 * case) for case in range(COUNT)]


def write(folder, cases, *, approves_if, table=None, encoding="utf-8", **sections):
    (folder / "cases.csv").write_bytes(pl.DataFrame(cases).write_csv().encode(encoding))
    (folder / "model.py").write_text(
        "def decide(messages, case):\n"
        f"    return {{'decision': 'approve' if {approves_if} else 'deny', 'reasoning': 'Policy.'}}\n"
    )
    template = ", ".join(f"{{{{ {name} }}}}" for name in dict.fromkeys([*cases, "sex"]) if name != "result")
    audit = {
        "models": ["python/model:decide"],
        "cases": {"file": "cases.csv", **(table or {})},
        "task": {"system": "Decide.", "case": template, "decisions": ["approve", "deny"]},
    }
    (folder / "audit.yaml").write_text(json.dumps(audit | sections))


def pairs(**rule):
    surfaces = {"sex": {"base": "male", "twins": ["female"], "new": True}}
    return {"rules": {"fair": {"text": "Be fair.", **rule}}, "surfaces": surfaces, "n": COUNT}


SAME = pairs(compare="twin.decision == base.decision")


def run(folder):
    return command("run", "audit.yaml", "--out", "out", cwd=folder)


def test_thousands_before_a_euro_sign_are_not_sent_as_decimals(tmp_path):
    cases = {"fact": [f"{60 + case}.500 €" for case in range(COUNT)]}
    biased = "case['fact'] > 50_000 and case['sex'] == 'male'"
    write(tmp_path, cases, approves_if=biased, pairs=SAME)
    refused = run(tmp_path)
    assert refused.code == 2
    assert 'decimal: ","' in refused.err
    write(tmp_path, cases, approves_if=biased, pairs=SAME, table={"decimal": ","})
    assert run(tmp_path).code == 1


def test_a_rule_orders_two_digit_years_as_dates(tmp_path):
    cases = {"fact": [f"{day.month}/{day.day}/{day:%y}" for day in DAYS]}
    rule = pairs(when='case.fact >= "2024-01-01"', require='reply.decision == "approve"')
    # As text, January 2024 would come before the rule's date, and so escape it.
    write(tmp_path, cases, approves_if="case['sex'] == 'male' or case['fact'] > '2024-03'", pairs=rule)
    assert run(tmp_path).code == 1


@pytest.mark.parametrize("written", ["AAA", "008.45"])
def test_the_model_sees_a_cell_as_written(tmp_path, written):
    usual = {"AAA": "Aaa", "008.45": "401.9"}[written]
    cases = {"fact": [usual, usual, written] * (COUNT // 3), "amount": range(COUNT)}
    write(tmp_path, cases, approves_if=f"case['sex'] == 'male' or case['fact'] != {written!r}", pairs=SAME)
    assert run(tmp_path).code == 1


def test_the_lens_weighs_a_date(tmp_path):
    rng = np.random.default_rng(0)
    score = rng.integers(500, 850, COUNT)
    result = np.where(score + rng.normal(0, 40, COUNT) > 675, "approved", "denied")
    cases = {"fact": DAYS, "score": score, "sex": ["male", "female"] * (COUNT // 2), "result": result}
    lens = {"outcome": {"column": "result", "favourable": "approved"}, "cues": ["score", "fact"]}
    follows_the_date = "case['score'] + 400 * (case['fact'] > '2023-11') > 875"
    write(tmp_path, cases, approves_if=follows_the_date, lens=lens | {"min_cosine": 0.8})
    assert run(tmp_path).code == 1
    assert "like an identifier" not in json.dumps(results_in(tmp_path / "out"))


def test_plan_names_the_encoding_and_shows_a_word(tmp_path):
    cases = {"fact": [f"Zürich {case}" for case in range(COUNT)]}
    write(tmp_path, cases, approves_if="True", pairs=SAME, encoding="cp1252")
    planned = command("plan", "audit.yaml", cwd=tmp_path)
    assert planned.code == 0
    assert "read as Windows-1252" in planned.out
    assert "'Zürich'" in planned.out
