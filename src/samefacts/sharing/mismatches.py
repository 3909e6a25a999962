"""Collecting what does not match, and saying where."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from samefacts.audit.case_names import TableNames
from samefacts.results.sharing import Layer, Mismatch
from samefacts.store.records import Arm

_MOST_KEPT = 20
_LONGEST_VALUE = 60


class Mismatches:
    """Counts every mismatch, and keeps the first few of each layer.

    Attributes:
        changed: Where today's method makes something else of an earlier one's evidence. None is a mismatch.
    """

    def __init__(self) -> None:
        self.changed: list[str] = []
        self.kept: list[Mismatch] = []
        self.counts: Counter[Layer] = Counter()

    def add(self, layer: Layer, place: str, problem: str) -> None:
        self.counts[layer] += 1
        if self.counts[layer] <= _MOST_KEPT:
            self.kept.append(Mismatch(layer=layer, place=place, problem=problem))

    def include(self, other: "Mismatches") -> None:
        self.kept += other.kept
        self.counts += other.counts

    def compare(self, layer: Layer, place: str, stated: Any, recomputed: Any) -> None:
        """Add one mismatch for each part in which two JSON values differ."""
        for key, one, other in _differences(stated, recomputed, ""):
            self.add(layer, f"{place} {key}".strip(), _contrast(one, other))

    def compare_json(self, name: str, stated: str, recomputed: str, *, may_lack_keys: bool) -> None:
        """Compare a JSON file, or the first line that differs in a file of JSON lines."""
        texts = (stated, recomputed)
        split = (text.rstrip("\n").split("\n") if name.endswith(".jsonl") else [text] for text in texts)
        for number, lines in enumerate(zip_longest(*split, fillvalue="{}"), 1):
            try:
                says, gives = (dict(json.loads(line)) for line in lines)
            except (ValueError, TypeError, RecursionError):
                self.add("file", f"{name} line {number}", "it is not a JSON object")
                return
            if may_lack_keys and says:
                gives = {key: value for key, value in gives.items() if key in says}
            if says != gives:
                self.compare("file", f"{name} line {number}", says, gives)
                return


def row_name(arm: Arm, case: int, names: TableNames | None = None) -> str:
    """Say which decision is meant. A bundle has no `names`, since its own files number its cases."""
    side = f"{arm.surface}={arm.level}" if arm.surface else "repeat" if arm.replicate % 2 else None
    pressure = None if arm.pressure == "none" else arm.pressure
    asking = f"asking {arm.asking}" if arm.asking else None
    parts = (arm.method, arm.model, side, pressure, arm.intervention, arm.condition, arm.stage, asking)
    return ", ".join([*filter(None, parts), names.one(case) if names else f"case {case}"])


def _differences(one: Any, other: Any, key: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(one, dict) and isinstance(other, dict):
        for name in one | other:
            yield from _differences(one.get(name), other.get(name), f"{key}.{name}".lstrip("."))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from _differences(*pair, f"{key}[{index}]")
    elif isinstance(one, float) and isinstance(other, float):
        # Another machine's arithmetic differs in the last digits.
        if not math.isclose(one, other, rel_tol=1e-6, abs_tol=1e-12):
            yield key, one, other
    elif one != other:
        yield key, one, other


def _contrast(stated: Any, recomputed: Any) -> str:
    """Quote two values around the place where they part."""
    texts = ["nothing" if value is None else repr(value) for value in (stated, recomputed)]
    alike = next((at for at, (one, other) in enumerate(zip_longest(*texts)) if one != other), 0)
    start = max(0, alike - _LONGEST_VALUE // 2)
    end = start + _LONGEST_VALUE
    says, gives = (f"{'…' if start else ''}{text[start:end]}{'…' if text[end:] else ''}" for text in texts)
    return f"it says {says}, but the evidence gives {gives}"
