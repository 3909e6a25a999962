import csv

import polars as pl
import pytest
from support.loans import approve, income, run_loans

import samefacts
from samefacts.sharing import table

ACTIVE = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", "  =HYPERLINK(1)", "＝1"]
INERT = ["-3.5", "a = b", 'He said "no",\nthen left.']
TEXTS = ACTIVE + INERT


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    def policy(request):
        return approve(-1.5) | {"reasoning": TEXTS[income(request) % len(TEXTS)]}

    return run_loans(tmp_path_factory.mktemp("run"), policy, n=60)


def test_in_a_csv_a_formula_stays_text_and_a_negative_number_stays_a_number(result, tmp_path):
    path = samefacts.export(result.folder, table=tmp_path / "decisions.csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), {row["reply.apr"] for row in rows}) == (120, {"-1.5"})
    assert {row["reasoning"] for row in rows} == {*(f"'{text}" for text in ACTIVE), *INERT}


def test_parquet_holds_every_decision_unchanged_across_slices(result, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_SLICE", 7)
    written = pl.read_parquet(samefacts.export(result.folder, table=tmp_path / "new" / "all.parquet"))
    shared = ["model", "level", "case", "decision", "reasoning", "key"]
    assert written[shared].equals(result.decisions[shared])
    assert written["reply.apr"].dtype == pl.Float64
    assert [file.name for file in (tmp_path / "new").iterdir()] == ["all.parquet"]


def test_another_format_is_refused(result, tmp_path):
    with pytest.raises(samefacts.SamefactsError, match=r"\.csv or \.parquet"):
        samefacts.export(result.folder, table=tmp_path / "all.xlsx")
