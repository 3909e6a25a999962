import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def name_and_version(requirement):
    name, version = re.fullmatch(r"([\w.-]+)(?:\[.*\])?[>=]=([^,]*)(?:,<.*)?", requirement).groups()
    return name.lower().replace(".", "-"), re.sub(r"(\.0)+$", "", version)


def test_the_oldest_versions_allowed_are_the_ones_tested():
    allowed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    tested = (ROOT / "floors.txt").read_text().splitlines()[1:]
    assert {*map(name_and_version, allowed)} <= {*map(name_and_version, tested)}
