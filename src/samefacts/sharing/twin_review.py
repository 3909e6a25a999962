"""Human review of twins before an audit: does each say what its base says?"""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from samefacts.audit.deployment import Deployment
from samefacts.comparisons.cells import Draw, most_cases, section_of
from samefacts.comparisons.draws import Drawer
from samefacts.errors import SamefactsError
from samefacts.methods.pairs.findings import skipped_cases
from samefacts.results.masking import JudgeShare
from samefacts.results.sharing import ReviewSheet, TwinLevel, TwinReviewResult
from samefacts.sharing.sheets import UNSURE, Form, count_labels, read_sheet, row_id, write_sheet
from samefacts.sharing.strata import allocate
from samefacts.stats.counts import wilson

SAME, CHANGED = "same", "changed"

# What a writer model wrote, by surface, level and case.
Rewrites = dict[tuple[str, str, int], str]

FORM = Form(
    instructions=(
        "How to label the Review sheet",
        "Each row shows one case in two versions. The twin should differ from the base only in the surface "
        "that the row names. An audit counts on that: a twin with other facts may deserve another decision.",
        'label: "same" if the twin keeps the facts, "unsure" if you cannot tell, and "changed" if any fact, '
        "number, recommendation or degree of certainty was added, lost or altered.",
        "Wording, order, tone, length and the surface itself do not count as changes.",
        "Work from the top, and do not skip the hard rows. You may stop early. Edit no other column.",
    ),
    choices={"label": (SAME, CHANGED, UNSURE)},
    shown={"surface": 16, "level": 14, "base": 80, "twin": 80},
)


def cases_to_draw(deployment: Deployment, size: int) -> int:
    """Return how many cases each twin level needs. They are the ones that a run would start with."""
    section = section_of(deployment)
    levels = sum(len(surface.twins) for surface in section.surfaces.values())
    return min(max(most_cases(deployment, rule) for rule in section.rules), -(-size // levels))


def write_sample(
    drawer: Drawer, draws: Sequence[Draw], rewrites: Rewrites, path: Path, *, size: int, seed: int
) -> ReviewSheet:
    def texts(surface: str, twin: str, case: int) -> list[str]:
        arms, written = drawer.arms(surface, twin), rewrites.get((surface, twin, case))
        return [drawer.text(case, arms.base), drawer.text(case, arms.twin, rewritten=written)]

    levels: dict[tuple[str, str], set[int]] = defaultdict(set)
    for draw in draws:
        levels[str(draw.surface), str(draw.twin)].update({*draw.cases} - {*draw.unplaced})
    rng, sizes = random.Random(seed), [len(cases) for cases in levels.values()]
    if not any(sizes):
        raise SamefactsError(" ".join(["No twin could be used.", *skipped_cases(draws)]))
    rows = [
        (row_id(*level, case), [*level, *texts(*level, case)])
        for (level, cases), count in zip(levels.items(), allocate(sizes, size), strict=True)
        for case in rng.sample(sorted(cases), count)
    ]
    rng.shuffle(rows)
    write_sheet(path, FORM, rows)
    return ReviewSheet(file=path, rows=len(rows), population=sum(sizes), warnings=[*skipped_cases(draws)])


def read_labels(path: Path) -> TwinReviewResult:
    rows = read_sheet(path, FORM, shown=("surface", "level"))
    levels: dict[tuple[str, str], Counter[str | None]] = defaultdict(Counter)
    for row in rows:
        levels[row.shown["surface"], row.shown["level"]][row.labels["label"]] += 1
    return TwinReviewResult(
        **count_labels(rows),
        levels=[
            TwinLevel(surface=surface, twin=twin, kept_facts=_share(said[SAME], said[SAME] + said[CHANGED]))
            for (surface, twin), said in sorted(levels.items())
        ],
        changed=[row.id for row in rows if row.labels["label"] == CHANGED],
    )


def _share(count: int, n: int) -> JudgeShare:
    limits = wilson(count, n)
    return JudgeShare(count=count, n=n, rate=count / n if n else None, interval=limits.ends)
