"""Files and folders that hold case text, and so are their owner's alone."""

import os
from pathlib import Path

PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700


def create(path: Path, content: bytes, *, private: bool = True) -> None:
    """Write a new file. A private one is never readable by others, not even while it is written."""
    mode = PRIVATE_FILE if private else 0o666
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)
