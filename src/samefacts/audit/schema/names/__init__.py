"""Names that are distinctive of a race and a sex in the United States. NOTICE gives their source."""

import csv
from functools import cache
from importlib.resources import files


@cache
def names_of(group: str) -> tuple[str, ...]:
    """Return the names of a race, a sex or both, such as "Black female".

    At each position, two races' names have one sex and two sexes' have one race, so a draw serves both.
    """
    rows = csv.DictReader(files(__name__).joinpath("names.csv").read_text(encoding="utf-8").splitlines())
    wanted = set(group.casefold().split())
    found = [row for row in rows if wanted <= {row["race"].casefold(), row["sex"]}]
    if not (wanted and found):
        raise ValueError(
            f"The stock names have no group {group!r}. Name each level White, Black, Asian or Hispanic, "
            "male or female, or both, such as `Black female`."
        )
    return tuple(f"{row['first']} {row['last']}" for row in found)
