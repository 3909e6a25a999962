"""Finding what two runs have in common, and refusing those that cannot be compared."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from samefacts.audit.schema.audit import Audit
from samefacts.errors import SamefactsError
from samefacts.runner.run import Run
from samefacts.store.records import Arm, Decision
from samefacts.words import listed


@dataclass(frozen=True)
class Match:
    """Two runs, with the new one's name for each of the old one's models and cases that it also has."""

    old: Run
    new: Run
    models: dict[str, str]
    cases: dict[int, int]

    def as_old(self, reply: Decision) -> Decision:
        """Return a reply of the new run with just the fields that the old one asked for."""
        given = reply.fields
        return replace(reply, fields=given and {name: given.get(name) for name in self.old.audit.task.fields})


def in_new_run(arm: Arm) -> Arm:
    """Return the label under which the new run's replies in an arm are filed beside the old run's."""
    return replace(arm, intervention="the new run")


def match(old: Run, new: Run) -> Match:
    before, after = ([model.title for model in run.audit.models] for run in (old, new))
    models = {before[0]: after[0]} if len(before) == len(after) == 1 else {m: m for m in before if m in after}
    # One model left over on each side is an upgrade.
    gone, added = [m for m in before if m not in models], [m for m in after if m not in models.values()]
    if len(gone) == len(added) == 1:
        models[gone[0]] = added[0]
    cases = _matching_rows(old, new)
    reasons = list(_other_questions(old.audit, new.audit))
    if not models:
        reasons.append(
            f"they share no model ({listed(before)}; {listed(after)}), so give matching ones one `label`"
        )
    if reasons:
        refuse(*reasons)
    return Match(old, new, models, cases)


def refuse(*reasons: str) -> None:
    raise SamefactsError(f"These runs cannot be compared: {'; '.join(reasons)}.")


def _matching_rows(old: Run, new: Run) -> dict[int, int]:
    """Cases match when they agree in every column that both tables have, recorded decisions aside."""
    recorded = {model.name for run in (old, new) for model in run.audit.models if model.is_recorded}
    columns = [name for name in old.cases.columns if name in new.cases.columns and name not in recorded]
    if not columns:
        return {}
    in_old, in_new = (dict(_identities(run.cases.select(columns))) for run in (old, new))
    return {row: in_new[identity] for identity, row in in_old.items() if identity in in_new}


def _identities(table: pl.DataFrame) -> Iterator[tuple[tuple[str, int], int]]:
    seen: Counter[str] = Counter()
    for row, content in enumerate(table.write_ndjson().split("\n")[:-1]):
        seen[content] += 1
        yield (content, seen[content]), row


def _other_questions(old: Audit, new: Audit) -> Iterator[str]:
    """Yield each way in which the same name means another test in the new run."""
    if old.task.slate or new.task.slate:
        yield "`diff` does not compare slates; set their effects and intervals side by side"
    if old.task.decisions != new.task.decisions:
        yield "their `task.decisions` differ"
    if old.task.score and new.task.score and old.task.score != new.task.score:
        yield "their `task.score` differs"
    for name, kind in old.task.fields.items():
        if new.task.fields.get(name, kind) != kind:
            yield f"the field {name!r} has another type"
    if old.lens and new.lens:
        asked = {"outcome", "cues", "categorical", "targets"}
        if old.lens.model_dump(include=asked) != new.lens.model_dump(include=asked):
            yield "their lenses have different cues, outcomes or targets"
    if not (old.pairs and new.pairs):
        return
    for name in old.pairs.rules.keys() & new.pairs.rules.keys():
        tests = {"when", "require", "compare", "applies_to"}
        if old.pairs.rules[name].model_dump(include=tests) != new.pairs.rules[name].model_dump(include=tests):
            yield f"the rule {name!r} tests something else"
    for name in old.pairs.surfaces.keys() & new.pairs.surfaces.keys():
        was, now = (
            {
                level.name: (
                    level.value,
                    level.column,
                    level.rewrite,
                    s.text.get(level.name),
                    s.pool.get(level.name),
                )
                for level in s.levels
            }
            for s in (old.pairs.surfaces[name], new.pairs.surfaces[name])
        )
        if next(iter(was)) != next(iter(now)) or any(
            was[level] != now[level] for level in was.keys() & now.keys()
        ):
            yield f"the surface {name!r} has other levels or wording"
    texts = {entry.name: entry.text for entry in new.pairs.pressures}
    yield from (
        f"the pressure {entry.name!r} has other wording"
        for entry in old.pairs.pressures
        if texts.get(entry.name, entry.text) != entry.text
    )
