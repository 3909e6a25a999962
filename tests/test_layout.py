"""What the import rules cannot hold about the source's layout."""

import ast
import re
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "samefacts"
MODULES = {path.relative_to(SOURCE): path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.py")}


def type_names(text):
    for node in ast.parse(text).body:
        if isinstance(node, ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            yield node.targets[0].id


def test_a_public_type_name_is_defined_once():
    homes = defaultdict(list)
    for path, text in MODULES.items():
        for name in type_names(text):
            if re.match(r"[A-Z][a-z]", name):
                homes[name].append(str(path))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_nothing_outside_models_branches_on_a_providers_name():
    templates = {
        path.relative_to(SOURCE): path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.html")
    }
    branching = re.compile(r"""\.provider\s+(==|!=|in|not in)\s|attr\("provider""")
    outside = {path: text for path, text in (MODULES | templates).items() if path.parts[0] != "models"}
    assert [str(path) for path, text in outside.items() if branching.search(text)] == []
