"""Letting templates and rules name a column as loosely as the other settings do."""

import json
import re
from collections.abc import Collection
from typing import Any

from pydantic import BaseModel

from samefacts.audit.episodes import ARGUMENTS, PRESSURE
from samefacts.audit.loading.checks import compile_all, conditions, templates
from samefacts.audit.rules.language import Template
from samefacts.audit.schema.audit import Audit, Key
from samefacts.tables.values import name_key

_CODE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_MENTION = re.compile(
    r"""(?<![\w.])case(?:\.(?P<part>\w+)|\[\s*(?P<quote>["'])(?P<item>.*?)(?P=quote)\s*\])"""
    r"""|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[.|]\s*\w+|(?P<bare>\w+)"""
)


def with_one_spelling(audit: Audit, columns: Collection[str]) -> Audit:
    """Return the audit with every mention of a column in the column's own spelling.

    A copy of the column under each spelling would not do: a surface or a probe would change only one.
    """
    compiled, _ = compile_all(audit)
    variables = [*columns, *(audit.pairs.surfaces if audit.pairs else ())]
    known = {*variables, *audit.task.stage_names, *audit.derived}
    known |= {ARGUMENTS, PRESSURE} if audit.task.has_episodes else set()
    by_key = {name_key(name): name for name in variables}
    for key, source in [*templates(audit), *conditions(audit)]:
        if (code := compiled.get(key)) is None:
            continue
        names = code.variables if isinstance(code, Template) else code.parts_of("case")
        if loose := {name: by_key[name_key(name)] for name in names - known if name_key(name) in by_key}:
            audit = _replaced(audit, key, _respelt(source, loose, is_template=isinstance(code, Template)))
    return audit


def _respelt(source: str, spellings: dict[str, str], *, is_template: bool) -> str:
    def mention(found: re.Match[str]) -> str:
        name = found["part"] or found["item"] or (found["bare"] if is_template else "")
        return f"case[{json.dumps(spellings[name], ensure_ascii=False)}]" if name in spellings else found[0]

    if is_template:
        return _CODE.sub(lambda code: _MENTION.sub(mention, code[0]), source)
    return _MENTION.sub(mention, source)


def _replaced(whole: Any, key: Key, value: str) -> Any:
    if not key:
        return value
    first, rest = key[0], key[1:]
    if isinstance(whole, BaseModel):
        return whole.model_copy(update={str(first): _replaced(getattr(whole, str(first)), rest, value)})
    if isinstance(whole, dict):
        return whole | {first: _replaced(whole[first], rest, value)}
    return tuple(_replaced(part, rest, value) if at == first else part for at, part in enumerate(whole))
