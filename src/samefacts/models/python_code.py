"""Finds, fingerprints and loads the code behind a `python/` model."""

import ast
import functools
import hashlib
import importlib
import io
import pickle
import site
import sys
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import cache_from_source, find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any
from uuid import uuid4

from samefacts.models.settings import ModelSettings

_LIBRARIES = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[1]),
)
# The state in which each run left its function, and the fingerprint that the run was made under.
_left_by_runs: dict[str, str] = {}
# By id. Each object is held beside its mark, so that no other can take its id.
_marks: dict[int, tuple[object, str]] = {}
# Audits in several threads share `sys.path` and `sys.modules`.
_loading = threading.RLock()


def _is_library(file: str) -> bool:
    """Return whether a file is an installed package's, and not the user's own."""
    return file.startswith("<frozen") or any(Path(file).is_relative_to(place) for place in _LIBRARIES)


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
        places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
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


def function_fingerprint(settings: ModelSettings) -> str:
    """Hash a function that was handed over from Python: its module's file, and the values bound to it."""
    state = _state(settings)
    return _left_by_runs.get(state, state)


def keep_fingerprint(settings: ModelSettings, fingerprint: str) -> None:
    """After a run, accept the logs, counts and caches that it filled as the same function."""
    _left_by_runs[_state(settings)] = fingerprint


def _state(settings: ModelSettings) -> str:
    function, pickled = settings.function, io.BytesIO()
    owner = getattr(function, "__self__", function)
    try:
        _Pickler(pickled).dump(function)
        state = pickled.getvalue()
    except Exception:  # clients, locks and the like, each with its own error
        # Nothing tells this object from another of its kind, so only the user can say that they are one.
        mark = settings.version or _marks.setdefault(id(owner), (owner, uuid4().hex))[1]
        state = f"{settings.title} {mark}".encode()
    file = getattr(sys.modules.get(getattr(owner, "__module__", "")), "__file__", None)
    source = Path(file).read_bytes().splitlines() if file and Path(file).is_file() else None
    return hashlib.sha256(state + repr(source).encode()).hexdigest()


class _Pickler(pickle.Pickler):
    """Pickles functions by what they hold, not by their names, which two closures share."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return tuple, ((value.co_code, value.co_names, *value.co_consts),)
        if isinstance(value, FunctionType) and (
            value.__closure__ or not _is_library(value.__code__.co_filename)
        ):
            held = [cell.cell_contents for cell in value.__closure__ or ()]
            return list, (), (value.__code__, value.__defaults__, value.__kwdefaults__, held)
        if isinstance(value, type) and "<locals>" in value.__qualname__:
            return str, (value.__qualname__,)
        return NotImplemented


def load(name: str, folder: Path) -> Any:
    """Import `module:function` as it is on disk now, even if this process has imported it before."""
    module, _, function = name.partition(":")
    with _loading:
        loaded = _import_afresh(module, locate(name, folder)[0], folder)
    return functools.reduce(getattr, function.split("."), loaded)


def _import_afresh(module: str, root: Path, folder: Path) -> ModuleType:
    for known, file in _sources(module, root).items():
        if known.partition(".")[0] in sys.stdlib_module_names:
            continue
        # Cached bytecode is dated to the second, so it can hide a quick edit.
        with suppress(OSError):
            Path(cache_from_source(str(file))).unlink()
        while known:  # a package holds on to its old modules
            sys.modules.pop(known, None)
            known = known.rpartition(".")[0]
    if root == folder.resolve():
        # It stays on the path, because the function may import more when it is called.
        sys.path[:] = [str(root), *(entry for entry in sys.path if entry != str(root))]
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return importlib.import_module(module)
    finally:
        sys.dont_write_bytecode = before


def _module_file(root: Path, module: str) -> Path | None:
    path = root.joinpath(*module.split("."))
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


def _sources(module: str, root: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    waiting = [module]
    # An installed package's neighbours are other people's libraries.
    own = f"{module.partition('.')[0]}." if _is_library(str(root)) else ""
    while waiting:
        name = waiting.pop()
        if not name or name in found or not f"{name}.".startswith(own):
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
