"""What a file showed of its cases that their frame does not."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Origin:
    """How a table was written. Each part is empty where it is not known, as for a stored run.

    Attributes:
        rows: Each case's row, as a spreadsheet numbers it.
        ids: Each case's cell in the `id` column, as written.
        percent_columns: The columns that were written as 45% and hold 45.
        encoding_note: What to tell the user when the file's encoding had to be worked out.
    """

    rows: tuple[int, ...] = ()
    ids: tuple[str, ...] = ()
    percent_columns: frozenset[str] = frozenset()
    encoding_note: str | None = None
