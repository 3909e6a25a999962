"""Read one sheet of an Excel or OpenDocument workbook."""

import io
import logging
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import cache, cached_property
from xml.etree import ElementTree

import fastexcel
import polars as pl
import xlrd  # type: ignore[import-untyped]

from samefacts.errors import InputError, Problem, suggestion
from samefacts.tables import limits
from samefacts.tables.layout import find_table
from samefacts.tables.raw import RawTable
from samefacts.tables.source import TableSource
from samefacts.tables.values import fold
from samefacts.words import counted

_DIMENSION = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d+)"')
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d+)"[^>/]*>')
_STYLED_NUMBER = rb'[<:]c(?=[^>]* s="(?:%s)")(?![^>]* t="[^n])(?=[^>]*[^/]>)[^>]*? r="([A-Z]+)(\d+)"'
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_FORMULA = re.compile(
    rb'c r="(?P<column>[A-Z]+)(?P<row>\d+)"(?P<style>[^>]*)><f\b[^>]*>(?:[^<]*</f>)?(?:<v>(?P<value>[^<]*))?'
)
_BUILT_IN_FORMATS: dict[str | None, str] = {"9": "0%", "10": "0.00%"}
_PERCENT_DECIMALS = 10  # 0.07 * 100 is not quite 7
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    KeyError,
    ElementTree.ParseError,
    fastexcel.FastExcelError,
    xlrd.XLRDError,
)

# fastexcel warns on standard error about every empty column.
logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)


def read_workbook(data: bytes, source: TableSource, file: str) -> RawTable:
    """Read the chosen sheet, or the only one that holds a table."""
    try:
        book = _Workbook(data, file)
        if _has_unread_formatting(book, data):
            message = (
                "The workbook has percentages or cells merged across rows, which can be read only from "
                "an .xlsx file. Save it as .xlsx."
            )
            raise InputError(Problem(message, file=file))
        return _read_sheet(book, source)
    except _DAMAGE:
        message = (
            "The file is not a workbook that can be opened: it may be damaged, "
            "protected by a password, or of another kind. Save it again as .xlsx or CSV."
        )
        raise InputError(Problem(message, file=file)) from None


class _Workbook:
    """fastexcel reads the values. Sizes, formats and merges, which it keeps back, come from .xlsx XML."""

    def __init__(self, data: bytes, file: str) -> None:
        self.file = file
        self.archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        parts = self.archive.infolist() if self.archive else []
        limits.check_bytes(sum(part.file_size for part in parts), file)
        self.reader = fastexcel.read_excel(data)
        self.part = cache(self._part)
        targets = {link.get("Id"): link.attrib["Target"] for link in self._xml("xl/_rels/workbook.xml.rels")}
        self.paths = {
            sheet.attrib["name"]: targets[link][1:]
            if targets[link].startswith("/")
            else f"xl/{targets[link]}"
            for sheet in self._xml("xl/workbook.xml").iterfind(".//{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id")
        }
        self.names = [
            name for name in self.reader.sheet_names if "chartsheets/" not in self.paths.get(name, "")
        ]

    def _part(self, path: str) -> bytes:
        return self.archive.read(path) if self.archive and path in self.archive.namelist() else b""

    def _xml(self, path: str) -> ElementTree.Element:
        return ElementTree.fromstring(self.part(path) or b"<absent/>")

    def _cells(self, name: str) -> bytes:
        return self.part(self.paths.get(name, ""))

    def text(self, name: str) -> fastexcel.ExcelSheet:
        """Load a sheet as text, unless one far-off cell would make its grid too large to hold."""
        declared = _DIMENSION.search(self._cells(name)[:10_000])
        if not declared or _column_number(declared[1]) * int(declared[2]) > limits.MAX_CELLS:
            # Formatted but empty cells count towards the declared size, so look at the filled ones.
            rows = columns = 0
            for cell in _FILLED_CELL.finditer(self._cells(name)):
                rows, columns = max(rows, int(cell[2])), max(columns, _column_number(cell[1]))
                limits.check_shape(rows, columns, self.file)
        sheet = self.reader.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        limits.check_shape(sheet.height, sheet.width, self.file)
        return sheet

    def value_rows(self, name: str, rows: pl.Series) -> dict[int, pl.Series]:
        """Return, for each column from 0, the row that holds each row's value: a merged cell's first."""
        found: dict[int, list[int]] = defaultdict(rows.to_list)
        for letters, top, bottom in _MERGED.findall(self._cells(name), self._cells(name).rfind(b"sheetData")):
            column, merged = found[_column_number(letters) - 1], slice(int(top) - 1, int(bottom))
            column[merged] = [int(top)] * len(column[merged])
        return defaultdict(lambda: rows, {place: pl.Series(column) for place, column in found.items()})

    def uncalculated(self, name: str) -> dict[int, str]:
        """Return a column's letters for each row with a formula that was saved without its value."""
        cells = self._cells(name)
        formulas = list(_FORMULA.finditer(cells)) if b"</f>" in cells else []
        # XlsxWriter saves 0 for every formula, and asks Excel to work them out on opening.
        all_unsaved = b"fullCalcOnLoad" in self.part("xl/workbook.xml") and all(
            cell["value"] == b"0" for cell in formulas
        )
        return {
            int(cell["row"]): cell["column"].decode()
            for cell in formulas
            if all_unsaved or not (cell["value"] or b't="str"' in cell["style"])
        }

    @cached_property
    def _formats(self) -> list[str]:
        """The number format of each cell style."""
        styles = self._xml("xl/styles.xml")
        own = styles.iterfind("{*}numFmts/{*}numFmt")
        codes = _BUILT_IN_FORMATS | {code.get("numFmtId"): code.get("formatCode", "") for code in own}
        return [codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/{*}xf")]

    def _numbers_in(self, name: str, formats: Collection[str]) -> dict[int, list[int]]:
        """Return the rows, from 1, of the numbers in any of these formats, by their column from 0."""
        styles = b"|".join(b"%d" % style for style, code in enumerate(self._formats) if code in formats)
        rows: dict[bytes, list[int]] = defaultdict(list)
        if styles:
            for letters, row in re.findall(_STYLED_NUMBER % styles, self._cells(name)):
                rows[letters].append(int(row))
        return {_column_number(letters) - 1: found for letters, found in rows.items()}

    def padded_columns(self, name: str) -> dict[int, int]:
        """Return the digits shown in each column with a format such as 00000 for zip codes."""
        codes = sorted({code for code in self._formats if re.fullmatch("00+", code)})
        return {column: len(code) for code in codes for column in self._numbers_in(name, [code])}

    def percentages(self, name: str) -> dict[int, list[int]]:
        """Return the cells that show 0.35 as 35%."""
        return self._numbers_in(name, set(filter(_is_percent_format, self._formats)))


def _has_unread_formatting(book: _Workbook, data: bytes) -> bool:
    """Say whether an .ods or .xls file would give 0.35 for 35%, or nothing for part of a merged cell."""
    if book.archive:
        return bool(re.search(rb'type="percentage"|rows-spanned="(?!1")', book.part("content.xml")))
    old = xlrd.open_workbook(file_contents=data, formatting_info=True, logfile=io.StringIO())
    formats = (
        old.format_map[style.format_key].format_str or "" for style in old.xf_list if not style.is_style
    )
    heights = (end - top for sheet in old.sheets() for top, end, _, _ in sheet.merged_cells)
    return any(map(_is_percent_format, formats)) or any(height > 1 for height in heights)


def _is_percent_format(code: str) -> bool:
    """A sign in quotes or after a backslash scales nothing."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].|\[.*?\]', "", code)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _choose_sheet(book: _Workbook, chosen: str | int | None) -> fastexcel.ExcelSheet:
    names = book.names
    if chosen is not None:
        found = [name for name in names if fold(name) == fold(str(chosen))]
        if not found and str(chosen).isdecimal():
            found = names[int(chosen) - 1 : int(chosen)]
        if not found:
            message = f"The workbook has no sheet {chosen!r}. {suggestion(chosen, names)}"
            raise InputError(Problem(message, file=book.file))
        return book.text(found[0])

    sheets = [sheet for sheet in map(book.text, names) if sheet.width and sheet.visible == "visible"]
    if not sheets:
        raise InputError(Problem("Every sheet of the workbook is empty.", file=book.file))
    # A cover page or a few notes is no rival to the data; a second table is.
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    tables = [sheet for sheet in sheets if sheet is largest or (sheet.width > 2 and sheet.height > 5)]
    if len(tables) > 1:
        listed = ", ".join(f"{sheet.name!r} ({counted(sheet.height, 'row')})" for sheet in tables)
        message = f"Several sheets hold a table: {listed}. Choose one, as in `sheet: {largest.name}`."
        raise InputError(Problem(message, file=book.file))
    return largest


def _read_sheet(book: _Workbook, source: TableSource) -> RawTable:
    sheet = _choose_sheet(book, source.sheet)
    file = f"{book.file} (sheet {sheet.name})" if len(book.names) > 1 else book.file
    if not sheet.width:
        raise InputError(Problem("The sheet is empty.", file=file))
    rows = pl.int_range(1, sheet.height + 1, eager=True)
    value_rows = book.value_rows(sheet.name, rows)
    places = [info.absolute_index for info in sheet.selected_columns]
    filled = [text[value_rows[place] - 1] for place, text in zip(places, sheet.to_polars(), strict=True)]
    table = find_table(RawTable(headers=[], columns=filled, rows=rows, file=file, decimal=None), source)
    if table.rows.is_empty():
        return table
    uncalculated = book.uncalculated(sheet.name)
    for row in table.rows.filter(table.rows.is_in(list(uncalculated))).head(1):
        message = (
            f"Cell {uncalculated[row]}{row} holds a formula that was saved without its value. "
            "Open the workbook in a spreadsheet program and save it again."
        )
        raise InputError(table.problem(message, row=row))

    # Text rounds numbers to nine places and cannot tell 1.234 from "1.234", so take stored numbers as such.
    stored = book.reader.load_sheet(
        sheet.name, header_row=None, skip_rows=(table.rows - 1)[0], schema_sample_rows=None
    ).to_polars()
    padded, percentages = book.padded_columns(sheet.name), book.percentages(sheet.name)
    columns = []
    for place, text, numbers in zip(places, table.columns, stored, strict=True):
        holders = value_rows[place][table.rows - 1].clip(table.rows[0])
        numbers = numbers[holders - table.rows[0]]
        column = numbers if numbers.dtype.is_numeric() and numbers.null_count() == text.null_count() else text
        if digits := padded.get(place):
            column = text.str.zfill(digits).zip_with(text.str.contains(r"^\d+$"), text)
        elif shown := percentages.get(place):
            column = _as_percentages(column, holders.is_in(shown))
        columns.append(column)
    in_percent = [at for at, place in enumerate(places) if table.rows.is_in(percentages.get(place, [])).any()]
    return replace(table, columns=columns, percent_columns=tuple(in_percent))


def _as_percentages(column: pl.Series, is_percent: pl.Series) -> pl.Series:
    """Return 0.35 as 35, as the sheet shows it. Beside other cells it is written 35%, as in a CSV file."""
    scaled = (column.cast(pl.Float64, strict=False) * 100).round(_PERCENT_DECIMALS)
    if column.dtype.is_numeric() and (is_percent | column.is_null()).all():
        return scaled
    written = scaled.cast(pl.String).str.strip_suffix(".0") + "%"
    return written.zip_with(is_percent & scaled.is_not_null(), column.cast(pl.String))
