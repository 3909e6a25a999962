"""Keep a table's names and values as data when they are written into YAML, a template or a terminal."""

import json
import re
from collections.abc import Sequence

_PLAIN = re.compile(r"[^\W\d][\w./-]*( [\w./-]+)*")
_YAML_WORDS = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"}
_JINJA_WORDS = {"case", "true", "false", "none", "not", "and", "or", "in", "is", "if", "else", "self", "loop"}


def printable(text: str) -> str:
    """Return text for one line, with control characters written as escapes."""
    return "".join(char if char.isprintable() else _escape(char) for char in text)


def _escape(char: str) -> str:
    return f"\\u{ord(char):04x}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08x}"


def as_yaml(value: object) -> str:
    """Return a value as YAML on one line, in quotes only where they are needed."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{as_yaml(key)}: {as_yaml(inner)}' for key, inner in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_yaml, value))}]"
    if isinstance(value, str) and _PLAIN.fullmatch(value) and value.lower() not in _YAML_WORDS:
        return value
    if isinstance(value, str) and '"' in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return printable(json.dumps(value, ensure_ascii=False))


def as_lookup(owner: str, keys: Sequence[str]) -> str:
    """Return an expression for a value inside another: `json.result`, or `json["loan amount"]`."""
    is_plain = (key.isascii() and key.isidentifier() and not hasattr(dict, key) for key in keys)
    return owner + "".join(
        f".{key}" if plain and key[0] != "_" else f"[{printable(json.dumps(key, ensure_ascii=False))}]"
        for key, plain in zip(keys, is_plain, strict=True)
    )


def case_template(columns: Sequence[str]) -> list[str]:
    """Return the lines of a template that shows each column under its name."""
    lines = []
    for name in columns:
        literal = printable(json.dumps(name, ensure_ascii=False))
        label = name if name.isprintable() and "{" not in name else f"{{{{ {literal} }}}}"
        is_variable = name.isascii() and name.isidentifier() and name.lower() not in _JINJA_WORDS
        lines.append(f"{label}: {{{{ {name if is_variable else f'case[{literal}]'} }}}}")
    return lines
