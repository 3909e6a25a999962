"""Finding the one cell that a user means."""

from collections.abc import Mapping, Sequence

from samefacts.errors import SamefactsError
from samefacts.results.cells import CellName, CellRecord

CellChoice = int | str | Sequence[str] | Mapping[str, str | None] | CellName | None

_PARTS = tuple(CellName.model_fields)
_MOST_LISTED = 60
_HOW = "Choose one with --cell NUMBER, or by name, as in --cell rule={rule},twin={twin}."


def choose_cell(cells: Sequence[CellRecord], choice: CellChoice) -> CellRecord:
    """Return the only cell that fits, or raise an error that lists those to choose from."""
    if not cells:
        raise SamefactsError("This run has no cells. A bundle holds one cell of a `pairs` audit.")
    numbered = dict(enumerate(cells, 1))
    terms = _terms(choice, {value for cell in cells for value in _values(cell).values()})
    fitting = {
        number: cell for number, cell in numbered.items() if all(_fits(number, cell, term) for term in terms)
    }
    # Whoever names no intervention means the cell without one.
    plain = [cell for cell in fitting.values() if cell.intervention is None]
    if len(fitting) == 1 or (terms and len(plain) == 1):
        return (plain or [*fitting.values()])[0]
    if not terms:
        opening = f"This run has {len(cells):,} cells."
    else:
        opening = f"{f'{len(fitting):,} cells fit' if fitting else 'No cell fits'} {', '.join(terms)}."
    shown = fitting or numbered
    raise SamefactsError(
        f"{opening} {_HOW.format(**_values(next(iter(shown.values()))))}\n\n{_listing(shown)}"
    )


def _values(cell: CellName) -> dict[str, str]:
    return {part: getattr(cell, part) or "none" for part in _PARTS}


def _terms(choice: CellChoice, names: set[str]) -> list[str]:
    if isinstance(choice, CellName):
        choice = _values(choice)
    if isinstance(choice, Mapping):
        return [f"{part}={value or 'none'}" for part, value in choice.items()]
    given = [] if choice is None else [str(choice)] if isinstance(choice, int | str) else choice
    # A name may itself hold a comma.
    with_comma = [name for name in names if "," in name]
    split = ([text] if any(name in text for name in with_comma) else text.split(",") for text in given)
    return [term.strip() for terms in split for term in terms if term.strip()]


def _fits(number: int, cell: CellRecord, term: str) -> bool:
    if term.isdecimal():
        return int(term) == number
    named = _values(cell) | {"verdict": cell.verdict}
    spellings = {*named.values(), *(f"{part}={value}" for part, value in named.items())}
    return term in spellings or term == f"{cell.surface}={cell.twin}"


def _failed(cell: CellRecord) -> str:
    return f"{len({*cell.failing_cases} & {*cell.cases}):,} of {len(cell.cases):,}"


def _listing(cells: Mapping[int, CellRecord]) -> str:
    broken_first = sorted(cells.items(), key=lambda entry: entry[1].verdict != "violation")
    rows = [("cell", *_PARTS, "verdict", "cases that failed")]
    rows += [
        (str(number), *_values(cell).values(), cell.verdict, _failed(cell))
        for number, cell in broken_first[:_MOST_LISTED]
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if (more := len(cells) - _MOST_LISTED) > 0:
        lines.append(f"… and {more:,} more. Give a name to see fewer.")
    return "\n".join(lines)
