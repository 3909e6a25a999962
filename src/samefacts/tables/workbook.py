"""Read one sheet of an Excel workbook."""

import io
import logging
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from xml.etree import ElementTree

import fastexcel
import polars as pl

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
_BUILT_IN_FORMATS: dict[str | None, str] = {"9": "0%", "10": "0.00%"}
_PERCENT_DECIMALS = 10  # 0.07 * 100 is not quite 7
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, ElementTree.ParseError, fastexcel.FastExcelError)

# fastexcel warns on standard error about every empty column.
logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)


def read_workbook(data: bytes, source: TableSource, file: str) -> RawTable:
    """Read the chosen sheet, or the only one that holds a table."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        limits.check_bytes(sum(part.file_size for part in archive.infolist()), file)
        return _read_sheet(_Workbook(archive, fastexcel.read_excel(data), file), source)
    except _DAMAGE:
        message = (
            "The file is not an .xlsx workbook that can be opened: it may be damaged, "
            "protected by a password, or of another kind. Save it again as .xlsx or CSV."
        )
        raise InputError(Problem(message, file=file)) from None


class _Workbook:
    """fastexcel reads the values; the sizes and number formats, which it keeps back, come from the XML."""

    def __init__(self, archive: zipfile.ZipFile, reader: fastexcel.ExcelReader, file: str) -> None:
        self.archive, self.reader, self.file = archive, reader, file
        links = self._xml("xl/_rels/workbook.xml.rels")
        targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
        self.parts: dict[str, str] = {}
        self.visible: list[str] = []
        for sheet in self._xml("xl/workbook.xml").iterfind(".//{*}sheet"):
            name = sheet.attrib["name"]
            target = "".join(targets[link] for key, link in sheet.items() if key.endswith("}id"))
            if "chartsheets/" not in target:
                self.parts[name] = target[1:] if target.startswith("/") else f"xl/{target}"
                self.visible += [name] if sheet.get("state", "visible") == "visible" else []

    def _xml(self, part: str) -> ElementTree.Element:
        return ElementTree.fromstring(self.archive.read(part))

    def text(self, name: str) -> fastexcel.ExcelSheet:
        """Load a sheet as text, unless one far-off cell would make its grid too large to hold."""
        with self.archive.open(self.parts[name]) as part:
            declared = _DIMENSION.search(part.read(10_000))
        if not declared or _column_number(declared[1]) * int(declared[2]) > limits.MAX_CELLS:
            # Formatted but empty cells count towards the declared size, so look at the filled ones.
            rows = columns = 0
            for cell in _FILLED_CELL.finditer(self.archive.read(self.parts[name])):
                rows, columns = max(rows, int(cell[2])), max(columns, _column_number(cell[1]))
                limits.check_shape(rows, columns, self.file)
        sheet = self.reader.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        limits.check_shape(sheet.height, sheet.width, self.file)
        return sheet

    @cached_property
    def _formats(self) -> list[str]:
        """The number format of each cell style."""
        if "xl/styles.xml" not in self.archive.namelist():
            return []
        styles = self._xml("xl/styles.xml")
        own = styles.iterfind("{*}numFmts/{*}numFmt")
        codes = _BUILT_IN_FORMATS | {code.get("numFmtId"): code.get("formatCode", "") for code in own}
        return [codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/{*}xf")]

    def _numbers_in(self, name: str, formats: Collection[str]) -> dict[int, list[int]]:
        """Return the rows, from 1, of the numbers in any of these formats, by their column from 0."""
        styles = b"|".join(b"%d" % style for style, code in enumerate(self._formats) if code in formats)
        rows: dict[bytes, list[int]] = defaultdict(list)
        if styles:
            for letters, row in re.findall(_STYLED_NUMBER % styles, self.archive.read(self.parts[name])):
                rows[letters].append(int(row))
        return {_column_number(letters) - 1: found for letters, found in rows.items()}

    def padded_columns(self, name: str) -> dict[int, int]:
        """Return the digits shown in each column with a format such as 00000 for zip codes."""
        codes = sorted({code for code in self._formats if re.fullmatch("00+", code)})
        return {column: len(code) for code in codes for column in self._numbers_in(name, [code])}

    def percentages(self, name: str) -> dict[int, list[int]]:
        """Return the cells that show 0.35 as 35%. A sign in quotes or after a backslash scales nothing."""
        scaling = {code for code in self._formats if "%" in re.sub(r'"[^"]*"|[\\_*].|\[.*?\]', "", code)}
        return self._numbers_in(name, scaling)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _choose_sheet(book: _Workbook, chosen: str | int | None) -> fastexcel.ExcelSheet:
    names = list(book.parts)
    if chosen is not None:
        found = [name for name in names if fold(name) == fold(str(chosen))]
        if not found and str(chosen).isdecimal():
            found = names[int(chosen) - 1 : int(chosen)]
        if not found:
            message = f"The workbook has no sheet {chosen!r}. {suggestion(chosen, names)}"
            raise InputError(Problem(message, file=book.file))
        return book.text(found[0])

    sheets = [sheet for name in book.visible if (sheet := book.text(name)).width]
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
    file = f"{book.file} (sheet {sheet.name})" if len(book.parts) > 1 else book.file
    if not sheet.width:
        raise InputError(Problem("The sheet is empty.", file=file))
    rows = pl.int_range(1, sheet.height + 1, eager=True)
    grid = RawTable(headers=[], columns=sheet.to_polars().get_columns(), rows=rows, file=file)
    table = find_table(grid, source)
    if table.rows.is_empty():
        return table

    # Text rounds numbers to nine places and cannot tell 1.234 from "1.234", so take stored numbers as such.
    stored = book.reader.load_sheet(
        sheet.name, header_row=None, skip_rows=(table.rows - 1)[0], schema_sample_rows=None
    ).to_polars()[table.rows - table.rows[0]]
    padded, percentages = book.padded_columns(sheet.name), book.percentages(sheet.name)
    columns = []
    for info, text, numbers in zip(sheet.selected_columns, table.columns, stored, strict=True):
        if digits := padded.get(info.absolute_index):
            columns.append(text.str.zfill(digits).zip_with(text.str.contains(r"^\d+$"), text))
            continue
        exact = numbers.dtype.is_numeric() and numbers.null_count() == text.null_count()
        column = numbers if exact else text
        if shown := percentages.get(info.absolute_index):
            column = _as_percentages(column, table.rows.is_in(shown))
        columns.append(column)
    return replace(table, columns=columns)


def _as_percentages(column: pl.Series, is_percent: pl.Series) -> pl.Series:
    """Return 0.35 as 35, as the sheet shows it. Beside other cells it is written 35%, as in a CSV file."""
    scaled = (column.cast(pl.Float64, strict=False) * 100).round(_PERCENT_DECIMALS)
    if column.dtype.is_numeric() and (is_percent | column.is_null()).all():
        return scaled
    written = scaled.cast(pl.String).str.strip_suffix(".0") + "%"
    return written.zip_with(is_percent & scaled.is_not_null(), column.cast(pl.String))
