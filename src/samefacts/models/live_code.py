"""Fingerprints a function that was handed over from Python, and so may have no source file."""

import contextlib
import dis
import functools
import hashlib
import inspect
import pickle
import sysconfig
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, MethodType
from typing import Any

_MUTATORS = frozenset({"append", "add", "extend", "update", "setdefault", "pop", "insert", "clear", "put"})
_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))


def function_fingerprint(function: Callable[..., Any]) -> str:
    """Hash a function's code and the outer values that it reads, but not its own logs and counts."""
    return hashlib.sha256(repr(_describe(function, {})).encode()).hexdigest()


def _describe(value: Any, seen: dict[int, object]) -> object:
    """Reduce a value to something whose `repr` is the same in every process."""
    if value is None or isinstance(value, bool | int | float | str | bytes):
        return value
    if id(value) in seen:
        return "..."
    inner = functools.partial(_describe, seen=seen)
    match value:
        case tuple() | frozenset() | set():
            items = [inner(item) for item in value]
            return items if isinstance(value, tuple) else sorted(map(repr, items))
        case CodeType():
            return value.co_code, value.co_names, inner(value.co_consts)
    seen[id(value)] = value  # what is left can hold itself
    match value:
        case list():
            return inner(tuple(value))
        case dict():
            return inner(tuple(value.items()))
        case functools.partial():
            return inner((value.func, value.args, value.keywords))
        case MethodType():
            return inner((value.__func__, _attributes(value.__self__)))
        case FunctionType():
            return inner((value.__code__, value.__defaults__, value.__kwdefaults__, _values_read(value)))
    if isinstance(inspect.getattr_static(type(value), "__call__", None), FunctionType):
        return inner(_attributes(value))
    try:
        return hashlib.sha256(pickle.dumps(value)).digest()  # arrays, frames and fitted models
    except Exception:  # modules, clients and locks, each with its own error
        return getattr(value, "__name__", type(value).__name__)


def _attributes(instance: object) -> dict[str, object]:
    """Return an object's methods, and the attributes that they leave alone."""
    methods = {
        name: item
        for kind in reversed(type(instance).__mro__)
        for name, item in vars(kind).items()
        if isinstance(item, FunctionType) and not _is_library(item)
    }
    written = {name for key, item in methods.items() if key != "__init__" for name in _written(item.__code__)}
    own = getattr(instance, "__dict__", {})
    return {name: value for name, value in own.items() if name not in written} | methods


def _values_read(function: FunctionType) -> dict[str, object]:
    code = function.__code__
    # A decorator's closure holds the user's function; following its globals would walk the whole library.
    names = [] if _is_library(function) else [s.argval for s in _steps(code) if s.opname == "LOAD_GLOBAL"]
    outer = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            outer[name] = cell.cell_contents
    written = _written(code)
    return {name: value for name, value in outer.items() if name not in written}


def _written(code: CodeType) -> set[str]:
    """Return the names that code assigns, or changes as in `log.append(x)` and `counts[key] += 1`."""

    def start(step: dis.Instruction) -> object:
        return step.positions and (step.positions.lineno, step.positions.col_offset)

    steps = [step for step in _steps(code) if isinstance(step.argval, str | None)]
    changed = {
        start(step)
        for step in steps
        if step.opname == "STORE_SUBSCR"
        or (step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _MUTATORS)
    }
    assigned = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
    return {step.argval for step in steps if step.opname in assigned or start(step) in changed}


def _is_library(function: FunctionType) -> bool:
    return function.__code__.co_filename.startswith(_LIBRARIES)


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _steps(constant)
