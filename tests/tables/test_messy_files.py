"""Files as people save them give the frame that a clean file gives."""

import datetime as dt
import gzip
import json
import zipfile
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from samefacts.errors import InputError
from samefacts.tables.origin import Origin
from samefacts.tables.reading import load_table, read_table, table_from_frame
from samefacts.tables.source import TableSource

CLEAN = pl.DataFrame(
    {
        "zip": ["02139", "10001", "00501", "94110"],
        "applied": ["2024-01-31", "2024-02-01", "2024-03-15", "2024-12-02"],
        "loan_amount": [1250, 980, 1_200_000, None],
        "rate": [4.5, 12.25, -3.0, 7.0],
        "owner": [True, False, None, True],
        "result": ["Approved", "Denied", "Approved", "Approved"],
    }
)
CSV = CLEAN.write_csv()
HEADER, *ROWS = CSV.splitlines()

SAVED = {
    "clean": CSV,
    "byte-order mark and Windows line ends": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old Mac line ends": CSV.replace("\n", "\r"),
    "tabs": CSV.replace(",", "\t"),
    "spaces around every field": CSV.replace(",", " , "),
    "title rows": f"Loan book, 2024\nExported:,2025-01-05\n\n{CSV}",
    "group names above the header": f"Case,,Terms,,,\n{CSV}",
    "a separator line": "sep=;\n" + CSV.replace(",", ";"),
    "empty rows": "\n".join([HEADER, ROWS[0], "", ",,,,,", "   ", *ROWS[1:], ",,,,,"]),
    "an empty last column": CSV.replace("\n", ",\n"),
    "units, totals and a note": "\n".join(
        [HEADER, ",,$,%,,", *ROWS, "Total,,1202230,20.75,,", "Source: LOS"]
    ),
    "two exports joined": "\n".join([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "American": """ZIP,Applied,Loan Amount ($),Rate ,OWNER,Result
02139,1/31/2024,"$1,250",4.5%,TRUE,Approved
10001,2/1/2024,$980.00,12.25%,False,Denied
00501,3/15/2024,"$1,200,000",(3%),n/a, Approved
94110,12/2/2024,#DIV/0!,7%,true,Approved
""",
    "German": """zip;applied;loan amount;rate;owner;result
02139;31.01.2024;1.250 €;4,5 %;true;Approved
10001;01.02.2024;980 €;12,25 %;false;Denied
00501;15.03.2024;1.200.000 €;−3 %;;Approved
94110;02.12.2024;-;7 %;true;Approved
""",
    "French": """zip;applied;loan_amount;rate;owner;result
02139;31 Jan 2024;1\u202f250;4,5;true;Approved
10001;1 Feb 2024;９８０;1,225E+01;false;Denied
00501;15 March 2024;1\u00a0200\u00a0000;-3;;Approved
94110;2 Dec 2024;NA;7;true;Approved
""",
}


def read(path, names=CLEAN.columns, **settings):
    return read_table(TableSource(file=path.name, **settings), path.parent, names=names)


def read_text(tmp_path, text, name="cases.csv", /, **settings):
    (tmp_path / name).write_bytes(text.encode())
    return read(tmp_path / name, names=(), **settings)


@pytest.mark.parametrize("way", SAVED)
def test_text_files_read_as_the_clean_one(tmp_path, way):
    (tmp_path / "cases.csv").write_bytes(SAVED[way].encode())
    assert_frame_equal(read(tmp_path / "cases.csv"), CLEAN)


STORED = CLEAN.with_columns(pl.col("applied").str.to_date(), pl.col("loan_amount").cast(pl.Float32))
WRITERS = {
    "cases.xlsx": STORED.write_excel,
    "cases.parquet": STORED.write_parquet,
    "cases.jsonl": STORED.write_ndjson,
    "cases.json": STORED.write_json,
    "CASES.TSV": lambda path: STORED.write_csv(path, separator="\t"),
}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_frame(tmp_path, name, packed):
    path = tmp_path / name
    WRITERS[name](path)
    if packed:
        path, data = tmp_path / f"{name}.gz", gzip.compress(path.read_bytes())
        path.write_bytes(data)
    assert_frame_equal(read(path), CLEAN)


@pytest.mark.parametrize(
    "frame",
    [
        STORED,
        STORED.lazy(),
        STORED.to_dicts(),
        pd.DataFrame(STORED.to_dicts()),
        pd.DataFrame(STORED.to_dicts()).convert_dtypes().astype({"result": "category"}).set_index("zip"),
        pd.DataFrame(STORED.to_dicts()).assign(applied=lambda cases: pd.to_datetime(cases.applied)),
    ],
)
def test_frames_give_the_same_frame(frame):
    assert_frame_equal(table_from_frame(frame).frame, CLEAN)


def test_a_workbook_with_a_cover_a_title_and_numbers_typed_as_text(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Read me").write_column(0, 0, ["Loan book", "Confidential"])
        sheet = book.add_worksheet("Loans")
        sheet.merge_range("B2:E2", "Decisions in 2024")
        sheet.write_row(3, 1, [" Zip", "Applied", "Loan Amount", "RATE", "Owner", "Result "])
        for at, (zip_code, *cells) in zip([4, 5, 7, 8], STORED.rows(), strict=True):
            sheet.write(at, 1, int(zip_code), book.add_format({"num_format": "00000"}))
            sheet.write(at, 2, cells[0], book.add_format({"num_format": "dd/mm/yy"}))
            sheet.write_row(at, 3, cells[1:])
        sheet.write_string(4, 3, "$1,250")
        sheet.write_row(9, 1, ["Total", None, 1_202_230])
    assert_frame_equal(read(tmp_path / "book.xlsx"), CLEAN)
    for sheet in ("loans", 2):
        assert_frame_equal(read(tmp_path / "book.xlsx", sheet=sheet), CLEAN)


def percent_sheet(path, *columns):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for place, cells in enumerate(columns):
            sheet.write(0, place, "abcde"[place])
            for row, (value, code) in enumerate(cells, 1):
                sheet.write(row, place, value, book.add_format({"num_format": code}))
    return read(path, names=())


def test_percent_cells_read_as_they_show_and_as_their_csv_does(tmp_path):
    frame = percent_sheet(
        tmp_path / "book.xlsx",
        [(0.35, "0%"), (0.07, "0%"), (None, "0%")],
        [(0.125, "0.00%"), (-0.5, "0.0%;[Red]-0.0%"), (1.2, "0 %")],
        [(0.35, "0%"), ("40%", "0%"), ("45", "0%")],
        [(35, '0"%"'), (7, "0\\%"), (12, "0_%")],
    )
    saved = "a,b,c,d\n35%,12.50%,35%,35%\n7%,-50.0%,40%,7%\n,120 %,45,12\n"
    assert_frame_equal(frame, read_text(tmp_path, saved))
    with pytest.raises(InputError, match=r"Row 4: Column 'a' holds '0.4', while other cells are in %"):
        percent_sheet(tmp_path / "book.xlsx", [(0.35, "0%"), (0.2, "0%"), (0.4, "0.0")])


def test_stored_numbers_in_a_workbook_are_exact_whatever_the_decimal_mark(tmp_path, capfd):
    stored = pl.DataFrame({"share": [1 / 3, 1e-12], "rate": [1.234, 2.345], "typed": ["1,5", "1.234"]})
    stored.with_columns(empty=None).write_excel(tmp_path / "book.xlsx")
    frame = read(tmp_path / "book.xlsx", decimal=",")
    assert frame.rows() == [(1 / 3, 1.234, 1.5, None), (1e-12, 2.345, 1234.0, None)]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("a,b\n1.234,x\n2.500,y\n", {}, [1.234, 2.5]),
        ('a,b\n"45,000",x\n950,y\n', {}, [45000, 950]),
        ('a,b\n"12,34,567",x\n1\'250,y\n', {}, [1234567, 1250]),
        ("a;b\n45.000;0,5\n950;1\n", {}, [45000, 950]),
        ("a;b\n45.000;x\n950;y\n", {"decimal": ","}, [45000, 950]),
        ("a;b\n$45,000;x\n$950;y\n", {}, [45000, 950]),
        ("a,b\n$3.459,x\n$3.129,y\n", {}, [3.459, 3.129]),
        (
            "a,b\n4111111111111111111,x\n4111111111111111112,y\n",
            {},
            ["4111111111111111111", "4111111111111111112"],
        ),
        ("a,b\n007,x\n12,y\n02139-1234,z\n", {}, ["007", "12", "02139-1234"]),
        ("a,b\n0,x\n1,x\n2,y\n3+,y\n", {}, ["0", "1", "2", "3+"]),
        ("a,b\nNA,x\nnone,y\nEU,z\n", {}, ["NA", "none", "EU"]),
        ("a,b\n1.50, x\n2,y\n", {"text": "A"}, ["1.50", "2"]),
        ("a,b\n5,x\n-999,y\nUnknown,z\n", {"missing": [-999, "unknown"]}, [5, None, None]),
        ("a,b\n01/02/2024,x\n", {"dates": "day-first"}, ["2024-02-01"]),
        ("a,b\n2024-01-02T09:30:00,x\n", {}, ["2024-01-02 09:30:00"]),
        ("a,b\npoints,x\n5,y\n6,z\n", {"skip_rows": 2}, [5, 6]),
        ("a,2023,2024\nx,1,2\n", {"header_row": 1}, ["x"]),
        ("a,b\nTotal,1\nPartial,2\nTotal,3\n", {}, ["Total", "Partial", "Total"]),
        (",a,b\n0,x,p\n1,y,q\n", {}, ["x", "y"]),
        ("a\n1\n2\n", {}, [1, 2]),
        ('a,b\n5" nail,x\n', {}, ['5" nail']),
        ('a\tb\n"Big" Joe\tx\n"Al"\ty\n', {}, ['"Big" Joe', '"Al"']),
        ("a,b\n73.500 €,x\n9.000 €,y\n", {"decimal": ","}, [73500, 9000]),
        ("a\tb\n4,125\t0,5\n", {}, [4.125]),
        ('a,b\n -   ,x\n" 1,200.00 ",y\n', {}, [0, 1200]),
        ('a,b\n $-   ,x\n" $1,200.00 ",y\n', {}, [0, 1200]),
        ("a,b\n - ,x\n0,y\n5,z\n", {}, [None, 0, 5]),
        ("a,b\n250.00,x\n008.45,y\n401.9,z\n", {}, ["250.00", "008.45", "401.9"]),
        ("a,b\nAaa,x\nAaa,y\nAAA,z\naaa.,z\n", {}, ["Aaa", "Aaa", "AAA", "aaa."]),
        ("a,b\n1/15/24,x\n12/1/99,y\n", {}, ["2024-01-15", "1999-12-01"]),
        ("a,b\n15.01.24,x\n03.02.24,y\n", {}, ["2024-01-15", "2024-02-03"]),
        ("a,b\n5-Jan-24,x\n2024-02-03,y\n", {}, ["2024-01-05", "2024-02-03"]),
        ("a,b\n24-01-15,x\n", {"dates": "year-first"}, ["2024-01-15"]),
        ("a,b\n1/15/55,x\n2/29/04,y\n", {"earliest_year": 1925}, ["1955-01-15", "2004-02-29"]),
        ("a,b\n20-45-77,x\n40-47-84,y\n", {}, ["20-45-77", "40-47-84"]),
        ("a,b,c\nTotal loss,1,\nTheft,2,5\nTotal loss,3,\n", {}, ["Total loss", "Theft", "Total loss"]),
        ("a,b,c\n1,1,1\n1,1,1\n2,2,\n4,1,1\n1,3,\n5,1,2\n", {}, [1, 1, 2, 4, 1, 5]),
    ],
)
def test_a_column_reads_as_meant(tmp_path, text, settings, expected):
    values = read_text(tmp_path, text, **settings)["a"].to_list()
    assert [(type(value), value) for value in values] == [(type(value), value) for value in expected]


@pytest.mark.parametrize(
    ("north", "south", "overall"),
    [
        (",30,3,North Total", ",70,7,South Total", ",100,10,Grand Total"),
        (",30,3,", ",70,7,", ",100,10,"),
        ("", "", ",100,10,"),
        (",30,3,Total", ",70,7,Total", ""),
        ("", "", "Total loans,100,2.5,"),
        ("Subtotal,30,,", "Subtotal,70,,", ""),
    ],
)
def test_totals_are_not_cases(tmp_path, north, south, overall):
    rows = ["id,amount,debt,region", "1,10,1,N", "2,20,2,N", north, "3,30,3,S", "4,40,4,S", south, overall]
    (tmp_path / "c.csv").write_text("\n".join(rows))
    table = load_table(TableSource(file="c.csv"), tmp_path)
    assert table.frame.rows() == [(1, 10, 1, "N"), (2, 20, 2, "N"), (3, 30, 3, "S"), (4, 40, 4, "S")]
    assert table.origin.rows == (2, 3, 5, 6)


def test_merged_cells_are_filled_and_a_header_may_take_two_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet, percent = book.add_worksheet(), book.add_format({"num_format": "0%"})
        for cells, text in [("A1:A2", "region"), ("B1:C1", "Terms"), ("A3:A4", "North")]:
            sheet.merge_range(cells, text)
        sheet.write_row("B2", ["amount", "rate"])
        sheet.write_column("B3", [10, 20, 40])
        sheet.merge_range("C3:C5", 0.07, percent)
    table = load_table(TableSource(file="book.xlsx"), tmp_path)
    assert table.frame.to_dict(as_series=False) == {
        "region": ["North", "North", None],
        "amount": [10, 20, 40],
        "rate": [7, 7, 7],
    }
    assert (table.origin.rows, table.origin.percent_columns) == ((3, 4, 5), {"rate"})


def test_a_formula_is_read_as_its_saved_value_and_refused_without_one(tmp_path):
    for name, saved in [("saved", [0, 4]), ("blank", ["", ""]), ("zeros", [0, 0])]:
        with xlsxwriter.Workbook(tmp_path / f"{name}.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["a", "b"])
            for row, value in enumerate(saved, 1):
                sheet.write(row, 0, row)
                sheet.write_formula(row, 1, f"=4*A{row + 1}-4", value=value)
    assert read(tmp_path / "saved.xlsx")["b"].to_list() == [0, 4]
    for name in ("blank", "zeros"):
        with pytest.raises(InputError, match="Cell B2 holds a formula that was saved without its value"):
            read(tmp_path / f"{name}.xlsx")


def open_document(path, kind):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        number = "percentage" if kind == "percent" else "float"
        span = 'table:number-rows-spanned="2"' if kind == "merged" else ""
        return f'<table:table-cell office:value-type="{number}" office:value="{value}" {span}/>'

    cases = [("name", "share", "region"), ("Zoë", 0.35, "North"), ("Ann", 0.5, "North")]
    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in cases)
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f'<body><table:table table:name="Loans">{rows}</table:table></body>')
    return path


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_other_workbooks_are_read_unless_their_formatting_would_be_lost(tmp_path, suffix):
    def book(kind):
        stored = Path(__file__).parent / "saved" / f"{kind}.xls"
        return stored if suffix == "xls" else open_document(tmp_path / "book.ods", kind)

    assert read(book("plain")).rows() == [("Zoë", 0.35, "North"), ("Ann", 0.5, "North")]
    for kind in ("percent", "merged"):
        with pytest.raises(InputError, match=r"Save it as \.xlsx"):
            read(book(kind))


@pytest.mark.parametrize(("encoding", "named"), [("cp1252", "Windows-1252"), ("utf-16", "UTF-16")])
def test_windows_encodings_are_read_and_named(tmp_path, encoding, named):
    (tmp_path / "c.csv").write_bytes("town,fee\nZürich,5 €\n".encode(encoding))
    table = load_table(TableSource(file="c.csv"), tmp_path)
    assert table.frame.rows() == [("Zürich", 5)]
    assert f"read as {named}" in table.origin.encoding_note
    assert "'Zürich'" in table.origin.encoding_note
    with pytest.raises(InputError, match="not UTF-8"):
        read(tmp_path / "c.csv", encoding="utf-8")


def test_utf_8_is_never_taken_for_another_encoding(tmp_path):
    assert read_text(tmp_path, "id,name,x\n0,≥5,a\n")["name"].to_list() == ["≥5"]


def test_cases_keep_their_spreadsheet_row_their_id_and_their_per_cent(tmp_path):
    (tmp_path / "c.csv").write_text('Loans\n\nApp #,note,DTI\n1.10,"two\nlines",45%\n\n1.1,x,30%\n')
    origin = load_table(TableSource(file="c.csv", id="App #"), tmp_path, names=["dti"]).origin
    assert origin == Origin(rows=(4, 6), ids=("1.10", "1.1"), percent_columns=frozenset({"dti"}))


def test_a_named_encoding_is_used(tmp_path):
    (tmp_path / "cases.txt").write_bytes("name\tage\nZoë\t41\n".encode("utf-16"))
    assert read(tmp_path / "cases.txt", encoding="utf-16").rows() == [("Zoë", 41)]


def test_identifiers_that_differ_in_letter_case_stay_apart():
    ids = [f"{letter}{number}" for number in range(20) for letter in "aA"] + ["b1"]
    assert table_from_frame([{"id": value} for value in ids]).frame["id"].to_list() == ids


@pytest.mark.parametrize("name", ["cases.csv", "cases.jsonl"])
def test_prose_is_kept_as_written(tmp_path, name):
    note = 'Seen  twice;\u00a0said "no, thanks".\r\n\u2028{{ 7 * 7 }} ' * 5_000
    frame = pl.DataFrame({"note": [note, note.upper()], "age": [1, 2]})
    text = frame.write_csv() if name == "cases.csv" else frame.write_ndjson()
    assert_frame_equal(read_text(tmp_path, text, name), frame)


def test_nested_values_keep_keys_that_only_later_rows_have(tmp_path):
    rows = [{"held": [{"ticker": "A"}]}] * 200 + [{"held": [{"ticker": "B", "weight": 0.5}], "late": 1}]
    frame = read_text(tmp_path, "\n".join(map(json.dumps, rows)), "cases.jsonl")
    assert frame.row(-1, named=True) == rows[-1]


def test_an_exact_name_wins_over_a_near_one():
    frame = table_from_frame(
        [{"Age": 1, "age": 2, "Loan.Amount": 3}], names=["age", "loan_amount", "absent"]
    ).frame
    assert frame.to_dicts() == [{"Age": 1, "age": 2, "loan_amount": 3}]


def test_times_of_day_survive():
    frame = table_from_frame(
        pl.DataFrame({"at": [dt.datetime(2024, 1, 2, 9, 30), dt.datetime(2024, 1, 3)]})
    ).frame
    assert frame["at"].to_list() == ["2024-01-02 09:30:00", "2024-01-03 00:00:00"]


def test_no_name_is_left_that_polars_would_take_for_a_pattern():
    frame = table_from_frame(pl.DataFrame({"*": [1], "^a$": ["x"], "b": [2]})).frame
    assert frame.select(frame.columns).to_dicts() == [{"column_1": 1, "a$": "x", "b": 2}]
