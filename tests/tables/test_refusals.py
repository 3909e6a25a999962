"""A file that cannot be read without a guess is refused with the place, the cause and the remedy."""

import gzip
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from pydantic import ValidationError

from samefacts.errors import InputError
from samefacts.tables import limits
from samefacts.tables.reading import read_table, table_from_frame
from samefacts.tables.source import TableSource


def refusal(path, names=(), **settings):
    with pytest.raises(InputError) as caught:
        read_table(TableSource(file=path.name, **settings), path.parent, names=names)
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("c.csv", b"a,b\n1,x\n2,Zo\x81\n", ["c.csv:3", "not UTF-8", "encoding: cp1250"]),
        ("c.csv", "a,b\n1,x\n".encode("utf-16-le"), ["encoding: utf-16"]),
        ("c.csv", b"a;b\n950;x\n1.234;y\n", ["c.csv:3", "'1.234'", 'decimal: ","']),
        ("c.csv", "a,b\n73.512 €,4.5\n".encode(), ["c.csv:2", "'73.512 €'", 'decimal: ","']),
        ("c.csv", b"a,b\n52.000,x\n53.250,y\n", ["'52.000'", 'decimal: ","']),
        ("c.csv", b"a,b\n1.200,x\n950,y\n3.125,y\n", ["'1.200'", 'decimal: ","']),
        ("c.csv", b'a,b\n"4,125%",x\n', ["'4,125%'", 'decimal: ","']),
        ("c.tsv", b"a\tb\n4,125\tx\n", ["c.tsv:2", "'4,125'", 'decimal: ","']),
        ("c.csv", b"a,b\n - ,x\n5,y\n", ["c.csv:2", "accountant's zero", 'missing: ["-"]']),
        ("c.csv", b"a,b\n1/15/55,x\n", ["'1/15/55'", "earliest_year: 1925"]),
        ("c.csv", b"a,b\n24-01-15,x\n24-02-20,y\n", ["'24-01-15'", "dates: year-first"]),
        ("c.csv", b"a,b\n1/15/2024,x\n2/15/2024,y\nsoon,z\n", ["c.csv:4", "is dates", "missing: [soon]"]),
        ("c.csv", b"a;b\n1,5;x\n2,5;x\n3.5;y\n", ["c.csv:4", "'3.5'", "decimal mark is ','"]),
        ("c.csv", b"a,b\n01/02/2024,x\n", ["c.csv:2", "'01/02/2024'", "dates: day-first"]),
        (
            "c.csv",
            b'a,b\n1,"two\nlines"\n2,x\n7OO,y\n',
            ["c.csv:5", "'7OO'", 'missing: ["7OO"]', "text: [a]"],
        ),
        ("c.csv", "a,b\n$1,x\n$2,x\n€3,y\n".encode(), ["c.csv:4", "'€3'", "one unit"]),
        ("c.csv", b"a,b\n35%,x\n40%,x\n0.4,y\n", ["c.csv:4", "'0.4'", "one unit"]),
        ("c.csv", b"a,b\n" + b"5,x\n700,y\n" * 20 + b"072,z\n", ["c.csv:42", "leading zero", "text: [a]"]),
        (
            "c.csv",
            b"a,b\n1,x\n1,200,y\n3,z\n",
            ["c.csv:3", "3 fields and the header has 2", "skip_rows: [3]"],
        ),
        ("c.csv", b"a,b,c\n1,x,y\n2,x\n", ["c.csv:3", "2 fields and the header has 3"]),
        ("c.csv", b'a,b\n1,"open\n2,"x"\n3,y\n', ["c.csv:2", "quotation mark"]),
        ("c.csv", b"1,2,x\n3,4,y\n", ["c.csv:1", "header_row: 1"]),
        ("c.csv", b"a,b,a\n1,2,3\n", ["Columns 1 ('a') and 3 ('a')"]),
        ("c.csv", b"a,b\n", ["no rows"]),
        ("c.csv", b"\n \n", ["empty"]),
        ("c.csv", b",,\n,,\n", ["empty"]),
        ("c.csv.gz", gzip.compress(b"a,b\n1,2\n")[:-9], ["cannot be read"]),
        ("c.jsonl", b'{"a": 1}\n\n{"a": 2,}\n', ["c.jsonl:3", "not JSON"]),
        ("c.jsonl", b'{"a": 1}\n5\n', ["c.jsonl:2", "an object"]),
        ("c.jsonl", b'{"a": 1}\n{"a": Infinity}\n', ["c.jsonl:2", "finite"]),
        ("c.jsonl", b'{"a": [1]}\n{"a": "x"}\n', ["c.jsonl:2", "a list"]),
        ("c.jsonl", b"[" * 100_000, ["too deeply nested"]),
        ("c.xlsx", b"a,b\n1,2\n", ["not a workbook"]),
        ("c.parquet", b"a,b\n1,2\n", ["not Parquet"]),
        ("c.numbers", b"x", ["Save the table as"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_the_message_names_the_place_and_the_remedy(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    message = refusal(tmp_path / name)
    assert [part for part in expected if part not in message] == [], message


def test_only_the_columns_in_use_must_be_clear_and_all_are_reported_at_once(tmp_path):
    path = tmp_path / "c.csv"
    path.write_text("Score,income,age\n1,1,1\n2,2,2\nx,y,3\n")
    frame = read_table(TableSource(file=path), Path(), names=["age"])
    assert frame.row(2) == ("x", "y", 3)
    message = refusal(path, names=["score", "income"])
    assert "Column 'score' holds 'x'" in message
    assert "Column 'income' holds 'y'" in message


@pytest.mark.parametrize(
    ("rows", "name", "expected"),
    [
        ("A1,1\nA2,2", "ap", "`id` names 'ap', which is not a column. Did you mean 'app'?"),
        ("A1,1\n,2", "app", "c.csv:3: The `id` column 'app' is empty."),
        ("A1,1\nA2,2\nA1,3", "app", "c.csv:4: The `id` column 'app' repeats 'A1' from row 2."),
    ],
)
def test_an_id_must_tell_every_case_apart(tmp_path, rows, name, expected):
    (tmp_path / "c.csv").write_text(f"app,b\n{rows}\n")
    assert expected in refusal(tmp_path / "c.csv", id=name)


def test_misspelt_names_get_a_suggestion(tmp_path):
    (tmp_path / "cases.csv").write_text("zip,b\n1,2\n")
    assert "Did you mean 'cases.csv'?" in refusal(tmp_path / "case.csv")
    assert "Did you mean 'zip'?" in refusal(tmp_path / "cases.csv", text=["zipp"])


def test_two_sheets_of_cases_need_a_choice(tmp_path):
    path = tmp_path / "book.xlsx"
    cases = pl.DataFrame({"a": [*map(str, range(9)), "x"], "b": range(10), "c": range(10)})
    with xlsxwriter.Workbook(path) as book:
        cases.write_excel(book, "Loans")
        cases.write_excel(book, "Cards")
    assert "`sheet: Loans`" in refusal(path)
    assert "Did you mean 'Cards'?" in refusal(path, sheet="Crads")
    assert "book.xlsx (sheet Cards): Row 11: Column 'a' holds 'x'" in refusal(path, sheet="Cards")


@pytest.mark.parametrize("name", ["c.csv", "c.csv.gz", "c.xlsx"])
def test_size_is_limited_after_unpacking(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_BYTES", 50_000)
    cases = pl.DataFrame({"a": [f"{n}{'x' * 1_000}" for n in range(100)]})
    cases.write_excel(tmp_path / "c.xlsx")
    cases.write_csv(tmp_path / "c.csv")
    (tmp_path / "c.csv.gz").write_bytes(gzip.compress(cases.write_csv().encode()))
    assert "more than the limit of 0.05 MB" in refusal(tmp_path / name)


@pytest.mark.parametrize("writer", ["csv", "parquet", "ndjson"])
def test_cells_are_limited(tmp_path, monkeypatch, writer):
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    path = tmp_path / f"c.{writer}"
    getattr(pl.DataFrame({"a": range(60), "b": range(60)}), f"write_{writer}")(path)
    assert "limit of 100 cells" in refusal(path)


def test_one_far_cell_in_a_sheet_is_refused_but_far_formatting_is_not(tmp_path):
    for name, value in [("far.xlsx", "x"), ("formatted.xlsx", None)]:
        with xlsxwriter.Workbook(tmp_path / name) as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["a", 1])
            sheet.write(1_000_000, 4_000, value, book.add_format({"bold": True}))
    assert "limit of 50,000,000 cells" in refusal(tmp_path / "far.xlsx")
    assert read_table(TableSource(file="formatted.xlsx"), tmp_path).rows() == [(1,)]


def test_a_frame_is_told_what_a_frame_can_do():
    cases = pl.DataFrame({"a": ["1", "2", "x"]})
    with pytest.raises(InputError, match=r"Row 3: Column 'a' holds 'x'.*categorical"):
        table_from_frame(cases)
    assert table_from_frame(cases.cast(pl.Categorical)).frame["a"].to_list() == ["1", "2", "x"]
    with pytest.raises(InputError, match="not a set"):
        table_from_frame({1})


@pytest.mark.parametrize("setting", [{"encoding": "rot13"}, {"separator": ";;"}, {"shete": 1}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(ValidationError):
        TableSource(file="c.csv", **setting)
