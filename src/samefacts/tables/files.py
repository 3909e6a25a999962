"""From a path to bytes, and from bytes to text."""

import gzip
import re
import zlib
from pathlib import Path

import charset_normalizer

from samefacts.errors import InputError, Problem, suggestion
from samefacts.tables import limits
from samefacts.tables.source import TableSource


def read_bytes(path: Path, file: str) -> bytes:
    """Return a file's content, unpacked if its name ends in `.gz`. `file` is its name in messages."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(Problem("This is a folder or a device, not a file.", file=file))
        limits.check_bytes(path.stat().st_size, file)
        data = _gunzip(path, file) if path.suffix.lower() == ".gz" else path.read_bytes()
    except FileNotFoundError:
        beside = sorted(entry.name for entry in path.parent.glob("*.*"))
        message = f"There is no such file in {path.parent.resolve()}. {suggestion(path.name, beside)}"
        raise InputError(Problem(message, file=file)) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(Problem(f"The file cannot be read: {error}.", file=file)) from None
    if not data:
        raise InputError(Problem("The file is empty.", file=file))
    return data


def _gunzip(path: Path, file: str) -> bytes:
    with gzip.open(path) as stream:
        # Seeking unpacks and discards, so an oversized file is measured without being held.
        limits.check_bytes(stream.seek(limits.MAX_BYTES + 1), file)
        stream.rewind()
        return stream.read()


def decode(data: bytes, source: TableSource, file: str) -> tuple[str, str | None]:
    """Return a file's text without its byte-order mark, and a note if its encoding had to be worked out."""
    try:
        # Valid UTF-8 is never put to the detector, which takes some short files of it for Windows-1252.
        return data.decode(source.encoding).removeprefix("\ufeff"), None
    except UnicodeDecodeError as error:
        found = charset_normalizer.from_bytes(data, cp_isolation=["utf_16", "cp1252"], threshold=1).best()
        if found is None or "encoding" in source.model_fields_set:
            message = (
                f"The file is not {source.encoding.upper()} text: byte 0x{data[error.start]:02X} cannot be "
                "read. Save it as UTF-8, or name its encoding, as in `encoding: cp1250`."
            )
            line = data.count(b"\n", 0, error.start) + 1
            raise InputError(Problem(message, file=file, line=line)) from None
    text = str(found)
    note = f"{file} was read as {'Windows-1252 (cp1252)' if found.encoding == 'cp1252' else 'UTF-16'} text."
    if word := re.search(r"\b[A-Za-z]{0,30}[^\x00-\x7f]\w{0,30}|[^\x00-\x7f]\w{0,30}", text):
        note += f" If {word[0]!r} is misspelt, set the file's `encoding`, as in `encoding: cp1250`."
    return text, note
