"""The German Credit data: fetching it from its publisher, and turning its codes into words."""

import hashlib
import tomllib
from http.client import HTTPException
from importlib.resources import files
from urllib.request import urlopen

from samefacts.errors import InputError, Problem, SamefactsError, suggestion
from samefacts.scenarios.generating import Case

URL = "https://archive.ics.uci.edu/ml/machine-learning-databases/statlog/german/german.data"
SHA256 = "b21f3d81db8071257d5ff1deaeba1fd4303b62712e6fcc9715c7a86202cb5871"
LABELS = {
    "corrected": "The labels are the corrected ones of Grömping (2019).",
    "paper": "The labels follow the original documentation, and many are known to be wrong.",
}
_MOST_BYTES = 1_000_000  # the file has about 80,000
_SECONDS = 30
_INSTEAD = "Download german.data yourself and give its path with --cases."


def download() -> bytes:
    try:
        with urlopen(URL, timeout=_SECONDS) as response:
            data: bytes = response.read(_MOST_BYTES)
    except (OSError, HTTPException) as error:
        raise SamefactsError(f"Could not download {URL}: {error}. {_INSTEAD}") from None
    if hashlib.sha256(data).hexdigest() != SHA256:
        raise SamefactsError(f"What came from {URL} does not have the expected checksum. {_INSTEAD}")
    return data


def decode(data: bytes, *, labels: str, file: str) -> list[Case]:
    """Return the rows of german.data in words, under one of LABELS."""
    if labels not in LABELS:
        raise SamefactsError(f"There are no labels {labels!r}. {suggestion(labels, LABELS)}")
    table = tomllib.loads(files(__package__).joinpath("german_credit.toml").read_text(encoding="utf-8"))
    cases = []
    for number, line in enumerate(data.decode(errors="replace").splitlines(), 1):
        if not (codes := line.split()):
            continue
        if len(codes) != len(table):
            message = f"A row of german.data has {len(table)} values, and this has {len(codes)}."
            raise InputError(Problem(message, file=file, line=number))
        case: Case = {}
        for (column, meanings), code in zip(table.items(), codes, strict=True):
            if not (code in meanings if meanings else code.isdecimal()):
                message = f"{code[:40]!r} is not a value of {column} in german.data."
                raise InputError(Problem(message, file=file, line=number))
            case[column] = meanings[code][0 if labels == "corrected" else -1] if meanings else int(code)
        cases.append(case)
    if not cases:
        raise InputError(Problem("The file is empty.", file=file))
    return cases
