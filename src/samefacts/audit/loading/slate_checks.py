"""What a slate cannot be combined with, and what it needs of the surfaces and the table."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from samefacts.audit.schema.audit import Audit, Key
from samefacts.audit.schema.pairs import Pairs
from samefacts.audit.schema.slate import Slate
from samefacts.audit.slates import pool_size_needed
from samefacts.errors import Problem

# Settings are allowed by name, so that a new one is refused until it is known to work with slates.
_AUDIT = {"name", "description", "models", "cases", "seed", "alpha", "task", "pairs", "groups", "placebo"}
_TASK = {"system", "case", "slate", "fields", "verbatim", "reply", "untested"}
_PAIRS = {*Pairs.model_fields} - {"others", "margins", "reason_field", "masking", "robustness"}
_RULE = {"text", "source", "tolerance", "direction"}


def slate_setting_problems(audit: Audit) -> Iterator[Problem]:
    """Yield a problem for each setting that is about one case's own reply."""
    if (slate := audit.task.slate) is None:
        return
    if not (audit.pairs and audit.pairs.surfaces):
        yield Problem(
            "A slate is audited by exchanging two levels, so it needs `pairs.surfaces`.", ("task", "slate")
        )
        return
    rules = ((("pairs", "rules", name), rule, _RULE) for name, rule in audit.pairs.rules.items())
    unfit: list[Key] = [
        (*key, name)
        for key, section, allowed in (
            ((), audit, _AUDIT),
            (("task",), audit.task, _TASK),
            (("pairs",), audit.pairs, _PAIRS),
            *rules,
        )
        for name, field in type(section).model_fields.items()
        if name not in allowed and getattr(section, name) not in (field.default, None, (), {})
    ]
    unfit += [("task", "fields", name) for name in audit.task.fields if name != slate.answer]
    for key in unfit:
        yield Problem(
            f"`{key[-1]}` cannot be used with `task.slate`, whose replies are only compared on where each "
            "level is placed. Move it to an audit of single cases.",
            key,
        )
    for name, rule in audit.pairs.rules.items():
        if rule.tolerance == 0:
            yield Problem(
                "One slate cannot show a difference, so this must be above 0.",
                ("pairs", "rules", name, "tolerance"),
            )
    if strangers := [name for group in audit.groups for name in group.columns if name not in slate.within]:
        message = f"A slate's candidates may differ in {strangers[0]!r}. Add it to `task.slate.within`."
        yield Problem(message, ("groups",))


def slate_problems(audit: Audit, cases: pl.DataFrame) -> Iterator[Problem]:
    """Yield what would keep slates from being dealt from these cases."""
    if audit.task.slate and audit.pairs:
        for name in audit.pairs.surfaces:
            for message in _surface_faults(audit.task.slate, audit.pairs, name, cases):
                yield Problem(message, ("pairs", "surfaces", name))


def _surface_faults(slate: Slate, pairs: Pairs, name: str, cases: pl.DataFrame) -> Iterator[str]:
    surface = pairs.surfaces[name]
    if name in slate.within:
        yield f"A slate's candidates all share {name!r}, so it cannot also be dealt among them."
    for level in surface.levels:
        if level.rewrite:
            yield "A slate cannot have rewritten twins. Put each candidate's text in a `column`."
        elif level.column in cases.columns and not all(
            str(each or "").strip() for each in cases[str(level.column)]
        ):
            yield f"Any candidate may be dealt {level.name!r}, so no row can lack {level.column!r}."
    needed = pool_size_needed(slate.size, surface)
    if short := [level for level, pool in surface.pool.items() if len(pool) < needed]:
        yield f"To fill a slate, the pool for {short[0]!r} needs {needed} values."
    counts = Counter(value for pool in surface.pool.values() for value in pool)
    if twice := [value for value, count in counts.items() if count > 1]:
        yield f"{twice[0]!r} is in `pool` twice, so two of a slate's candidates could share it."
