"""Finds, fingerprints and loads the code behind a `python/` model."""

import ast
import functools
import hashlib
import importlib
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import cache_from_source, find_spec
from pathlib import Path
from typing import Any

_LIBRARIES = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[1]),
)


def is_library(file: str) -> bool:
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


def load(name: str, folder: Path) -> Any:
    """Import `module:function` as it is on disk now, even if this process has imported it before."""
    module, _, function = name.partition(":")
    root, _ = locate(name, folder)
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
        return functools.reduce(getattr, function.split("."), importlib.import_module(module))
    finally:
        sys.dont_write_bytecode = before


def _module_file(root: Path, module: str) -> Path | None:
    path = root.joinpath(*module.split("."))
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


def _sources(module: str, root: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    waiting = [module]
    # An installed package's neighbours are other people's libraries.
    own = f"{module.partition('.')[0]}." if is_library(str(root)) else ""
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
