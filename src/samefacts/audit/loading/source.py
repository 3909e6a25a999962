"""Reading an audit from a file or a dict, with every fault tied to its line."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML, MappingNode, Node, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from samefacts.audit.loading.messages import schema_problems
from samefacts.audit.schema.audit import Audit, Key
from samefacts.audit.schema.codebook import Codebook, codebook_file
from samefacts.errors import InputError, Problem, suggestion

MAX_FILE_BYTES = 2_000_000
MAX_VALUES = 200_000  # after aliases are expanded
_NUMBER_TAGS = {"int", "float", "bool", "null"}


@dataclass(frozen=True)
class Source:
    """Where an audit came from.

    Attributes:
        folder: What its paths are relative to.
        allowed: Files and folders elsewhere whose text the user lets it send to a model.
        named: The files that it named and that were read, by their setting.
    """

    folder: Path
    file: str | None = None
    lines: dict[Key, int] = field(default_factory=dict)
    allowed: tuple[Path, ...] = ()
    named: dict[Key, Path] = field(default_factory=dict)

    def find(self, name: str | Path, key: Key, *, is_prompt: bool = False) -> Path:
        """Return the file that the setting at `key` names, or raise InputError.

        An audit file may be a stranger's, so it cannot make a prompt of any file that it likes.
        """
        path = self.folder / Path(name).expanduser()
        real = Path(os.path.realpath(path))
        places = (Path(os.path.realpath(place)) for place in (self.folder, Path.cwd(), *self.allowed))
        if is_prompt and not any(map(real.is_relative_to, places)):
            message = (
                f"This would send {real} to a model, and it is outside both the audit's folder and the "
                f"working directory. If you mean that, add --allow-file {shlex.quote(str(real))} "
                "(from Python, `allow_files`)."
            )
            raise self.error([Problem(message, key)])
        if not path.exists():
            beside = sorted(entry.name for entry in path.parent.glob("*.*"))
            message = f"There is no file {str(name)!r}. {suggestion(path.name, beside)}"
            raise self.error([Problem(f"{message} It was looked for in {real.parent}.", key)])
        self.named[key] = real
        return path

    def error(self, problems: Iterable[Problem]) -> InputError:
        """Return one error for all the problems, each with the nearest line of the file."""
        placed = [problem if problem.file else self._placed(problem) for problem in problems]
        return InputError(*sorted(placed, key=lambda problem: (problem.file or "", problem.line or 0)))

    def _placed(self, problem: Problem) -> Problem:
        prefixes = (problem.key[:end] for end in range(len(problem.key), 0, -1))
        line = next((self.lines[key] for key in prefixes if key in self.lines), None)
        return replace(problem, file=self.file, line=line)


def load_audit(
    given: str | Path | Mapping[str, Any] | Audit, *, cases: Any = None, allowed: tuple[Path, ...] = ()
) -> tuple[Audit, Source]:
    """Check an audit against the schema. `cases`, when given, replaces the audit's own."""
    source = Source(Path.cwd(), allowed=allowed)
    if isinstance(given, Audit | Mapping):
        settings: Any = dict(given)
    else:
        source = Source(Path(given).absolute().parent, str(given), allowed=allowed)
        settings = read_yaml(Path(given), source)
    if not isinstance(settings, dict):
        raise source.error([Problem("An audit file holds settings such as `task:` and `cases:`.")])
    settings = _with_codebook(settings, source)
    for section in ("scan", "notices", "probe") if source.file else ():
        if settings.get(section, {}) is None:
            settings[section] = {}  # a bare `scan:` line asks for the defaults, or is told what it lacks
    if settings.get("probe", {}) is None and settings.get("lens") and not isinstance(given, Audit):
        message = "None is unclear, since a bare `probe:` line reads so. Give `{}` to probe, or leave it out."
        raise source.error([Problem(message, ("probe",))])
    if cases is not None:
        settings["cases"] = Path(cases).absolute() if isinstance(cases, str | Path) else cases
    try:
        return Audit.model_validate(settings), source
    except ValidationError as error:
        raise source.error(schema_problems(error.errors(), settings)) from None


def _with_codebook(settings: dict[str, Any], audit_source: Source) -> dict[str, Any]:
    """Put a codebook file in its setting's place, since other settings name its cues."""
    match settings:
        case {"lens": {"coding": {"codebook": given} as coding} as lens} if name := codebook_file(given):
            place = ("lens", "coding", "codebook")
            source = Source(audit_source.folder, name)
            written = read_yaml(audit_source.find(name, place, is_prompt=True), source)
            try:
                codebook: Codebook = TypeAdapter(Codebook).validate_python(written)
            except ValidationError as error:
                raise source.error(schema_problems(error.errors(), written, place)) from None
            return settings | {"lens": {**lens, "coding": {**coding, "codebook": codebook}}}
    return settings


def read_text(path: Path) -> str:
    """Return a UTF-8 file with its own line endings, less any byte-order mark."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(Problem(f"It is over the limit of {MAX_FILE_BYTES:,} bytes.", file=str(path)))
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise InputError(Problem(f"{error.strerror}.", file=str(path))) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = Problem("It is not UTF-8. Save it again with that encoding.", file=str(path), line=line)
        raise InputError(problem) from None


def read_yaml(path: Path, source: Source) -> Any:
    yaml = YAML(typ="safe", pure=True)
    text = read_text(path)
    try:
        root = yaml.compose(text)
        return None if root is None else _to_value(root, (), yaml, source)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        message = f"This is not valid YAML: {error.problem}. {_yaml_hint(text, line)}"
        raise InputError(Problem(message, file=source.file, line=line)) from None
    except (YAMLError, RecursionError, ValueError) as error:
        raise InputError(Problem(f"This is not valid YAML: {error}", file=source.file)) from None


def _yaml_hint(text: str, line: int) -> str:
    written = "".join(text.splitlines()[max(line - 2, 0) : line])  # the parser may notice a line late
    if "```" in text:
        return "Remove the ``` lines that came with the pasted text."
    if "\t" in written or "\N{NO-BREAK SPACE}" in written:
        return "Use plain spaces, not tabs or no-break spaces."
    if re.search(r"\{.*\(.*,", written):
        return "Inside `{ }`, put single quotes around an expression that holds a comma."
    return "Check the indentation, and put quotes around text that holds `: ` or starts with `{`."


def _to_value(node: Node, key: Key, yaml: YAML, source: Source) -> Any:
    source.lines.setdefault(key, node.start_mark.line + 1)
    if len(source.lines) > MAX_VALUES:
        raise source.error([Problem(f"It is over the limit of {MAX_VALUES:,} values.")])
    if isinstance(node, SequenceNode):
        return [_to_value(item, (*key, index), yaml, source) for index, item in enumerate(node.value)]
    if isinstance(node, MappingNode):
        return _to_map(node, key, yaml, source)
    # Dates stay as written, and so do codes such as 02134.
    if str(node.tag).rpartition(":")[2] not in _NUMBER_TAGS or re.fullmatch(r"0\d+", node.value):
        return node.value
    return yaml.constructor.construct_object(node)


def _to_map(node: MappingNode, key: Key, yaml: YAML, source: Source) -> dict[str, Any]:
    inherited: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for name_node, value_node in node.value:
        name, line = name_node.value, name_node.start_mark.line + 1
        if not isinstance(name, str):
            raise InputError(Problem("Put quotes around text that starts with `{`.", key, source.file, line))
        if name in own:
            raise InputError(Problem(f"{name!r} is set twice.", key, source.file, line))
        source.lines[(*key, name)] = line
        value = _to_value(value_node, (*key, name), yaml, source)
        if name == "<<" and isinstance(value, dict):
            inherited |= value
        else:
            own[name] = value
    return inherited | own
