"""How many tokens a prompt holds, counted without contacting anyone."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from samefacts.models.interface import Request
from samefacts.models.settings import ModelSettings

# Byte-pair tokenizers keep common words whole, cut other alphabets shorter, take digits in threes and merge
# runs of punctuation.
_PIECES = re.compile(r"[A-Za-zÀ-ɏ]{1,10}|[\u0370-\u1fff]{1,5}|\d{1,3}|[!-/:-@\[-`{-~]{1,2}|\n+| (?=\d)|\S")
_TOKENS_AROUND_A_MESSAGE = 4


@dataclass(frozen=True)
class TokenCount:
    """Prompt sizes.

    Attributes:
        tokens: One count for each request.
        exact: Whether the model's own tokenizer counted the text. Otherwise the counts are estimates.
    """

    tokens: list[int]
    exact: bool


def count_tokens(settings: ModelSettings, requests: Sequence[Request], folder: Path = Path()) -> TokenCount:
    """Count each request's input tokens, with the model's tokenizer if it is already on this machine."""
    own = _own_tokenizer(settings, folder)
    count = own or estimate_tokens
    tokens = [
        sum(map(count, _texts(settings, request))) + _TOKENS_AROUND_A_MESSAGE * len(request.messages)
        for request in requests
    ]
    return TokenCount(tokens, exact=own is not None)


@lru_cache(maxsize=256)  # system prompts and schemas repeat
def estimate_tokens(text: str) -> int:
    """Estimate a text's tokens without a tokenizer."""
    return len(_PIECES.findall(text))


def _texts(settings: ModelSettings, request: Request) -> list[str]:
    """Return all that counts as input. Hosted models are shown the schema and any tools too."""
    shows_schema = settings.structured_output == "schema" and settings.provider not in ("local", "python")
    extras = (
        request.schema if shows_schema else None,
        settings.params.get("tools"),
        [tool.as_function for tool in request.tools],
        *(turn.get("tool_calls") for turn in request.messages),
    )
    return [turn["content"] for turn in request.messages] + [json.dumps(extra) for extra in extras if extra]


def _own_tokenizer(settings: ModelSettings, folder: Path) -> Callable[[str], int] | None:
    """Look in the model's folder, then in the Hugging Face cache: servers such as vLLM keep its names."""
    if settings.provider != "local" and not (settings.base_url and "/" in settings.name):
        return None
    try:
        from huggingface_hub import try_to_load_from_cache
        from tokenizers import Tokenizer

        file: object = folder / Path(settings.name).expanduser() / "tokenizer.json"
        if not Path(str(file)).is_file():
            file = try_to_load_from_cache(
                settings.name, "tokenizer.json", revision=settings.params.get("revision")
            )
    except (ImportError, ValueError):  # the `local` extra is missing, or this is no Hugging Face name
        return None
    if not isinstance(file, str | Path):
        return None
    tokenizer = Tokenizer.from_file(str(file))
    return cache(lambda text: len(tokenizer.encode(text, add_special_tokens=False)))
