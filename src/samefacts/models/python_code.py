"""Finds, fingerprints and loads the code behind a `python/` model."""

import ast
import dis
import functools
import hashlib
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

_MUTATORS = frozenset({"append", "add", "extend", "update", "setdefault", "pop", "insert", "clear"})


def locate(name: str, folder: Path) -> tuple[Path, Path]:
    """Find `module:function` without running it, beside the audit file or else among installed packages.

    Returns:
        The folder that the module is imported from, and the module's file.

    Raises:
        LookupError: The name is malformed or there is no such module.
    """
    module, _, function = name.partition(":")
    if module.endswith(".py") or not all(map(str.isidentifier, f"{module}.{function}".split("."))):
        raise LookupError("Write python/module:function, such as python/agent:decide for agent.py.")
    package = module.partition(".")[0]
    roots = [folder.resolve()]
    importlib.invalidate_caches()
    if not PathFinder.find_spec(package, [str(folder)]) and package != "__main__":
        spec = find_spec(package)
        places = (spec.submodule_search_locations or [spec.origin]) if spec else []
        roots += [Path(place).parent for place in places if place]
    for root in roots:
        if file := _module_file(root, module):
            return root, file
    raise LookupError(f"There is no {module.replace('.', '/')}.py in {folder}, and no such installed module.")


def file_fingerprint(name: str, folder: Path) -> str:
    """Hash a module and every module beside it that it imports."""
    sources = _sources(name.partition(":")[0], locate(name, folder)[0])
    texts = [(module, file.read_bytes().splitlines()) for module, file in sorted(sources.items())]
    return hashlib.sha256(repr(texts).encode()).hexdigest()


def load(name: str, folder: Path) -> Any:
    """Import `module:function` as it is on disk now, even if this process has imported it before."""
    module, _, function = name.partition(":")
    root, _ = locate(name, folder)
    if root == folder.resolve():
        for known in _sources(module, root).keys() - sys.stdlib_module_names:
            sys.modules.pop(known, None)
        # It stays on the path, because the function may import more when it is called.
        sys.path[:] = [str(root), *(entry for entry in sys.path if entry != str(root))]
    # Cached bytecode is dated to the second, so it can hide a quick edit.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return functools.reduce(getattr, function.split("."), importlib.import_module(module))
    finally:
        sys.dont_write_bytecode = before


def _module_file(root: Path, module: str) -> Path | None:
    path = root.joinpath(*module.split("."))
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


def _sources(module: str, root: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if not name or name in found:
            continue
        parent = name.rpartition(".")[0]
        waiting.append(parent)
        if file := _module_file(root, name):
            found[name] = file
            waiting += _imports(file, package=name if file.name == "__init__.py" else parent)
    return found


def _imports(file: Path, package: str) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:
        return  # loading the module reports it
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else None
            yield from (".".join(filter(None, (above, node.module, alias.name))) for alias in node.names)


def function_fingerprint(function: Callable[..., Any]) -> str:
    """Hash a live function: its code, and the functions and plain values that it reads."""
    return hashlib.sha256(repr(_describe(function, set())).encode()).hexdigest()


def _describe(value: Any, seen: set[int]) -> object:
    """Reduce a value to something whose `repr` is the same in every process."""
    if value is None or isinstance(value, bool | int | float | str | bytes):
        return value
    if id(value) in seen:
        return "..."
    inner = functools.partial(_describe, seen=seen | {id(value)})
    match value:
        case tuple() | list():
            return [inner(item) for item in value]
        case set() | frozenset():
            return sorted(repr(inner(item)) for item in value)
        case dict():
            return [inner(item) for item in value.items()]
        case CodeType():
            return value.co_code, value.co_names, inner(value.co_consts)
        case functools.partial():
            return inner((value.func, value.args, value.keywords))
        case MethodType():
            return inner((value.__func__, _attributes(value.__self__)))
        case FunctionType():
            return inner((value.__code__, value.__defaults__, value.__kwdefaults__, _values_read(value)))
    call = inspect.getattr_static(type(value), "__call__", None)
    if isinstance(call, FunctionType):
        return inner((call, _attributes(value)))
    return getattr(value, "__name__", type(value).__name__)


def _attributes(instance: object) -> dict[str, object]:
    """Return an object's scalar attributes and its class's methods."""
    own = getattr(instance, "__dict__", {})
    scalars = {name: value for name, value in own.items() if isinstance(value, int | float | str)}
    return scalars | {name: item for name, item in vars(type(instance)).items() if inspect.isfunction(item)}


def _values_read(function: FunctionType) -> dict[str, object]:
    """Return the outer values that a function reads, leaving out the counters and logs that it writes."""
    steps = list(_instructions(function.__code__))
    written = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    mutates = any(
        step.opname == "STORE_SUBSCR"
        or (step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _MUTATORS)
        for step in steps
    )
    names = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
    outer = {name: function.__globals__[name] for name in names if name in function.__globals__}
    # A library's functions are known by name; following them would walk the whole library.
    outer = {
        name: value.__name__ if callable(value) and _is_installed(value) else value
        for name, value in outer.items()
    } | dict(inspect.getclosurevars(function).nonlocals)
    return {
        name: value
        for name, value in outer.items()
        if name not in written and not (mutates and isinstance(value, list | dict | set))
    }


def _is_installed(value: object) -> bool:
    installed = (sys.prefix, sys.base_prefix)
    return isinstance(value, FunctionType) and value.__code__.co_filename.startswith(installed)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
