"""Fingerprints a function that was handed over from Python, and so may have no source file."""

import dis
import hashlib
import os
import random
import sys
from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import suppress
from copyreg import dispatch_table
from functools import cached_property
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any
from uuid import uuid4

import numpy as np

from samefacts.models.python_code import is_library
from samefacts.models.secrets import environment_secrets

_CLASS_DATA = ("__doc__", "__annotations__", "__pydantic_fields__")
_UNWATCHED = (random.Random, np.random.Generator, np.random.RandomState, type(os.environ))
# The state in which each run left its function, and the fingerprint that the run was made under.
_left_by_runs: dict[str, str] = {}


def function_fingerprint(function: Callable[..., Any]) -> str:
    """Hash all the user's code and values that a function can reach. What its own runs changed is no edit."""
    state = _state(function)
    return _left_by_runs.get(state, state)


def keep_fingerprint(function: Callable[..., Any], fingerprint: str) -> None:
    """After a run, accept the logs, counts and caches that it filled as the same function."""
    _left_by_runs[_state(function)] = fingerprint


def _state(function: Callable[..., Any]) -> str:
    try:
        return str(_Walk().describe(function))
    except RecursionError:
        return uuid4().hex  # unknown, so it matches no stored reply


class _Walk:
    """Reduces values to things whose `repr` is the same in every process."""

    def __init__(self) -> None:
        self._keys = set(environment_secrets(os.environ))
        # Each value is held beside its hash, so that no other can take its id.
        self._seen: ChainMap[int, tuple[object, str]] = ChainMap()

    def describe(self, value: Any) -> object:
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return "a key" if type(value) is str and value in self._keys else value
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            parts = [self.describe(part) for part in self._parts(value)]
            self._seen[id(value)] = value, hashlib.sha256(repr(parts).encode()).hexdigest()
        return self._seen[id(value)][1]

    def _apart(self, value: object) -> str:
        """Describe a member of a set, whichever of them came before it."""
        self._seen = self._seen.new_child()
        described = repr(self.describe(value))
        self._seen = self._seen.parents
        return described

    def _parts(self, value: Any) -> tuple[object, ...]:
        kind = type(value)
        if kind in (tuple, list):
            return kind.__name__, *value
        if kind in (dict, MappingProxyType):
            return "dict", *value.keys(), *value.values()
        match value:
            case set() | frozenset():
                return "set", *sorted(map(self._apart, tuple(value)))
            case CodeType():
                return value.co_code, value.co_names, value.co_varnames, value.co_consts
            case FunctionType():
                return _function_parts(value)
            case MethodType():
                return value.__func__, value.__self__
            case staticmethod() | classmethod():
                return (value.__func__,)
            case property():
                return (value.fget,)
            case cached_property():
                return (value.func,)
            case ModuleType():
                return (value.__name__,) if _is_installed(value) else (_members(value),)
            case type() if _is_installed(sys.modules.get(value.__module__)):
                return value.__module__, value.__qualname__
            case type():
                return value.__name__, value.__bases__, _members(value)
        return kind, _instance_state(value)


def _is_installed(module: ModuleType | None) -> bool:
    if module is None:
        return False
    file = vars(module).get("__file__")
    return is_library(file) if file else module.__name__.partition(".")[0] in sys.stdlib_module_names


def _members(owner: object) -> dict[str, object]:
    return {
        name: item
        for name, item in tuple(vars(owner).items())
        if not name.startswith("__") or name in _CLASS_DATA or isinstance(item, FunctionType)
    }


def _instance_state(value: Any) -> object:
    """Return what pickling would keep. Its bytes will not do: they differ between processes."""
    kind = type(value)
    with suppress(Exception):  # locks and the like have no state to give, each with its own error
        if isinstance(value, _UNWATCHED):
            return None
        if isinstance(value, np.ndarray):
            plain = value.dtype.kind in "biufcmM"
            return str(value.dtype), value.shape, value.tobytes() if plain else value.tolist()
        if not _is_installed(sys.modules.get(kind.__module__)):
            if hasattr(value, "__dict__") and not isinstance(value, (dict, list, tuple, str, int, float)):
                return vars(value), object.__getstate__(value)
        elif hasattr(kind, "close") or hasattr(kind, "aclose"):
            return str(getattr(value, "base_url", None))  # a client: the rest is connections and keys
        elif hasattr(kind, "data_ptr"):
            return value.detach().cpu().double().numpy()  # a torch tensor pickles its address
        reduced = dispatch_table[kind](value) if kind in dispatch_table else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return reduced, getattr(value, "__wrapped__", None)
        arguments, state, items, entries = (*reduced[1:], None, None, None)[:4]
        if type(state) is dict:  # scikit-learn's vectorizers keep an address
            state = {name: part for name, part in state.items() if name != "_stop_words_id"}
        return arguments, state, list(items or ()), list(entries or ())
    return None


def _function_parts(function: FunctionType) -> tuple[object, ...]:
    code, closure = function.__code__, []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            closure.append(cell.cell_contents)
    if is_library(code.co_filename):
        return function.__module__, function.__qualname__, closure  # a decorator holds the user's function
    defaults = (function.__defaults__, function.__kwdefaults__)
    return code, defaults, vars(function), closure, *_outer_values(code, function.__globals__)


def _outer_values(code: CodeType, scope: dict[str, Any]) -> Iterator[object]:
    """Yield the globals that code reads and the modules that it imports."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for index, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield scope.get(step.argval)
        elif step.opname == "IMPORT_NAME":
            with suppress(Exception):  # the call will report it
                yield __import__(step.argval, scope, None, steps[index - 1].argval, steps[index - 2].argval)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _outer_values(constant, scope)
