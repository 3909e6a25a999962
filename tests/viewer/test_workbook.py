import os
import zipfile

import polars as pl
import pytest
from support.loans import approve, command, deny, is_twin, loan_cases, run_loans

import samefacts


def test_the_workbook_has_every_failing_pair(loans, tmp_path):
    path = tmp_path / "new" / "failing.xlsx"
    assert command("export", loans.report.parent, "--failures", path).out == f"Wrote {path}.\n"
    sheet = pl.read_excel(path)
    cells = enumerate(loans.pairs.cells, 1)
    expected = [(f"cell-{number}", f"id {case + 1}") for number, cell in cells for case in cell.failing_cases]
    assert sorted(sheet.select("Cell", "Case").rows()) == sorted(expected) != []
    first = sheet.row(0, named=True)
    assert (first["Model"], first["Base differs in"], first["Twin differs in"]) == ("swayed", "A", "D")
    assert first["Base decision"].startswith("approve") and "little room" in first["Twin reasoning"]
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("said", ['=HYPERLINK("x")', "<r><t>x</t></r>"])
def test_text_stays_text(tmp_path, said):
    run_loans(
        tmp_path, lambda request: (deny() if is_twin(request) else approve()) | {"reasoning": said}, n=5
    )
    path = samefacts.export(tmp_path, failures=tmp_path / "failing.xlsx")
    assert pl.read_excel(path)["Twin reasoning"].str.strip_chars().to_list() == [said] * 5
    assert b"<f>" not in zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")


def test_a_run_without_pairs_gives_no_empty_workbook(tmp_path):
    settings = {"models": ["recorded/result"], "task": {"decisions": ["Approved", "Denied"]}, "rates": {}}
    samefacts.run(settings | {"groups": ["employment"]}, tmp_path, cases=loan_cases(60), progress=False)
    with pytest.raises(samefacts.SamefactsError, match="judged no pairs"):
        samefacts.export(tmp_path, failures=tmp_path / "failing.xlsx")


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"failures": "a.csv"}, "must end in .xlsx"), ({"failures": "a.xlsx", "cell": 1}, "no other option")],
)
def test_other_options_and_formats_are_refused(loans, options, cause):
    with pytest.raises(samefacts.SamefactsError, match=cause):
        samefacts.export(loans.report.parent, **options)
