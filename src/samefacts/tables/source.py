"""Where a table is, and the settings that say how to read it when the file alone does not."""

from pathlib import Path
from typing import Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    PositiveInt,
    field_validator,
    model_validator,
)


class TableSource(BaseModel):
    """A table in a file. A bare path stands for `{file: PATH}`."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    file: Path
    """A csv, tsv, xlsx, xls, ods, parquet or jsonl file, plain or gzipped, relative to the audit file."""
    id: str | None = Field(default=None, exclude_if=lambda column: column is None)
    """The column that identifies a case in reports. Every case needs a value of its own."""
    sheet: str | PositiveInt | None = None
    """The workbook's sheet, by name or by position from 1. Needed when several hold a table."""
    encoding: str = "utf-8"
    """The encoding of a text file, such as `cp1250`. Left out, UTF-16 and Windows-1252 are read too."""
    separator: str | None = None
    """The character between fields, or `tab`. Default: comma, semicolon, tab or bar, whichever fits."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed when the numbers do not show it, as with 1.234 alone."""
    dates: Literal["day-first", "month-first", "year-first"] | None = None
    """The order of a date's parts. Needed when the dates do not show it, as with 01/02/2024 alone."""
    earliest_year: int | None = Field(default=None, ge=1800, le=2100, exclude_if=lambda year: year is None)
    """The first of the hundred years in which two-digit years fall. Needed for years from 30 to 68."""
    header_row: PositiveInt | None = None
    """The row that holds the column names, from 1. Default: the first below any title rows."""
    skip_rows: tuple[PositiveInt, ...] = ()
    """Rows that are not cases, such as units or totals, numbered from 1 as in the file."""
    text: tuple[str, ...] = ()
    """Columns to keep exactly as written: never numbers, dates or empty marks."""
    missing: tuple[str, ...] = ()
    """Further cell values that mean "no value", such as `unknown` or `-999`."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str | Path) else value

    @field_validator("skip_rows", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, int) else value

    @field_validator("text", "missing", mode="before")
    @classmethod
    def _as_texts(cls, value: Any) -> Any:
        items = value if isinstance(value, list | tuple) else [value]
        return [str(item) if isinstance(item, int | float) else item for item in items]

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str) -> str:
        try:
            "".encode(value)
        except LookupError:
            raise ValueError(f"{value!r} is not a text encoding. Try utf-8, cp1252 or utf-16.") from None
        return value

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value in ("tab", r"\t"):
            return "\t"
        if value is not None and (len(value) != 1 or value in '"\r\n'):
            raise ValueError(f"{value!r} cannot separate fields. Give one character, such as ';', or tab.")
        return value

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        """Let editors accept the bare path too."""
        schema = handler(core_schema)
        handler.resolve_ref_schema(schema)["type"] = ["object", "string"]
        return schema
