"""Which weights a `local/` name means, and what can change their replies."""

from pathlib import Path
from typing import Any

from samefacts.models.local.options import read_options
from samefacts.models.settings import ModelSettings

# Raise this when a change to scoring or generation would alter replies, so that stored ones are not reused.
METHOD = 1
MODEL_FILES = {".safetensors", ".json", ".jinja", ".model", ".txt"}


def model_folder(settings: ModelSettings, folder: Path) -> Path | None:
    """Return the folder that the model's name points to, or None when it is a Hugging Face name."""
    path = folder / Path(settings.name).expanduser()
    return path if path.is_dir() else None


def local_identity(settings: ModelSettings, folder: Path) -> dict[str, Any]:
    """Return all that can change a local model's reply to a given request.

    A folder's files count by size and time of change, so retrained weights are asked afresh.

    Raises:
        ModelError: The model's `params` are not valid.
    """
    options = read_options(settings.model, settings.params)
    path = model_folder(settings, folder)
    files = [file for file in sorted(path.iterdir()) if file.suffix in MODEL_FILES] if path else []
    return {
        "model": settings.model,
        "version": settings.version,
        "method": METHOD,
        "structured_output": settings.structured_output,
        "params": options.model_dump(exclude={"device"}) | {"dtype": options.precision},
        "files": {file.name: [file.stat().st_size, file.stat().st_mtime_ns] for file in files},
    }
