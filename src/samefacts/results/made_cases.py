"""What was found on the cases that were made at a rule's thresholds."""

from collections.abc import Sequence

from samefacts.results.cells import CellName, CellRecord


class MadeCell(CellRecord):
    """A cell on made cases. Each of `cases` is the real file that one was made from."""

    column: str
    """The column that was moved to the threshold."""
    at: str
    """Where it was put, in words, such as "DTI at 51"."""
    stands_in: bool
    """Whether the verdict rests on the made cells, in place of a cell with too few real cases."""
    across: str
    """The other side of the threshold, in words."""
    asked_across: int
    """The files that were also decided there, at the base of the surface."""
    changed_across: int
    """Those whose decision was another there. In the rest, something else may have decided the case."""

    def is_made_for(self, cell: CellRecord) -> bool:
        return all(getattr(self, name) == getattr(cell, name) for name in CellName.model_fields)


def not_stood_in_for(cells: Sequence[CellRecord], made: Sequence[MadeCell]) -> list[CellRecord]:
    """Return the real cells that count in the verdict, as all of the made ones do."""
    standing = [each for each in made if each.stands_in]
    return [cell for cell in cells if not any(each.is_made_for(cell) for each in standing)]
