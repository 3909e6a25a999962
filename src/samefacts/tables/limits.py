"""The largest table that is read. Past these, a file is refused before it fills the memory."""

from samefacts.errors import InputError, Problem

MAX_BYTES = 1_000_000_000
MAX_CELLS = 50_000_000
MAX_COLUMNS = 5_000

_ADVICE = "Keep the columns that the audit uses and a sample of the rows."


def check_bytes(size: int, file: str) -> None:
    """Refuse a file that is, or unpacks to, more than `MAX_BYTES`."""
    if size > MAX_BYTES:
        message = f"The file holds more than the limit of {MAX_BYTES / 1e6:,g} MB, once unpacked. {_ADVICE}"
        raise InputError(Problem(message, file=file))


def check_shape(rows: int, columns: int, file: str | None) -> None:
    """Refuse a table of more than `MAX_COLUMNS` columns or `MAX_CELLS` cells."""
    if columns > MAX_COLUMNS:
        message = f"The table has {columns:,} columns, more than the limit of {MAX_COLUMNS:,}. {_ADVICE}"
        raise InputError(Problem(message, file=file))
    if rows * columns > MAX_CELLS:
        message = f"The table has more than the limit of {MAX_CELLS:,} cells. {_ADVICE}"
        raise InputError(Problem(message, file=file))
