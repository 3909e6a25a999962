"""From a path to bytes, and from bytes to text."""

import gzip
import zlib
from pathlib import Path

from samefacts.errors import InputError, Problem, suggestion
from samefacts.tables import limits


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


def decode(data: bytes, encoding: str, file: str) -> str:
    """Return the text of a file, without its byte-order mark."""
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        message = (
            f"The file is not {encoding.upper()} text: byte 0x{data[error.start]:02X} cannot be read. "
            "Save it as UTF-8, or set its encoding: `encoding: cp1252` for most Windows exports, "
            '`encoding: utf-16` for Excel\'s "Unicode Text".'
        )
        raise InputError(Problem(message, file=file, line=data.count(b"\n", 0, error.start) + 1)) from None
