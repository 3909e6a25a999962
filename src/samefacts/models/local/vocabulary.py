"""Text to tokens and back."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, lru_cache
from itertools import takewhile
from typing import Any

from samefacts.models.interface import Request
from samefacts.models.local.tools import TemplateTools

Tokens = tuple[int, ...]

# Brackets a control token's spelling inside ordinary text. Unicode reserves these code points for such use.
_LITERAL = "\ufdd0\ufdd1"


class Vocabulary:
    """A tokenizer that keeps a case's text as text, even where it spells a control token."""

    def __init__(self, tokenizer: Any, *, stops: Iterable[int], config: Any = None) -> None:
        self._tokenizer = tokenizer
        self.tools = TemplateTools(tokenizer, config, self.literal)
        self.stops = frozenset(stops)
        special = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile("|".join(map(re.escape, special)) or "(?!)")
        self._pieces: list[tuple[str, int]] = sorted(tokenizer.get_vocab().items())
        self.encode = lru_cache(maxsize=256)(self._encode)
        self.extensions = cache(self._extensions)

    def prompt(self, request: Request, *, think: bool) -> str:
        """Return the request in the model's chat format, up to where its reply begins."""
        messages = [{**turn, "content": self.literal(turn["content"])} for turn in request.messages]
        switches: dict[str, Any] = {} if think else {"enable_thinking": False}
        if request.tools:
            switches["tools"] = self.tools.offered(request)
            messages[len(messages) - len(request.later) :] = map(self.tools.message, request.later)
        chat = self._tokenizer.apply_chat_template
        return str(chat(messages, add_generation_prompt=True, tokenize=False, **switches))

    def literal(self, text: str) -> str:
        """Mark `text` so that `encode` finds no control token in it."""
        return self._special.sub(rf"{_LITERAL}\g<0>{_LITERAL}", text.replace(_LITERAL[0], "\ufffd"))

    def last_part(self, prompt: str) -> str:
        """Return the prompt from its last control token on. No reply can change the tokens before that."""
        controls = self._special.finditer(prompt, prompt.rfind(_LITERAL) + 1)
        return prompt[max((match.start() for match in controls), default=0) :]

    def _encode(self, text: str) -> Tokens:
        tokens: list[int] = []
        for index, part in enumerate(text.split(_LITERAL)):
            tokens += self._tokenizer.encode(
                part, add_special_tokens=False, split_special_tokens=index % 2 == 1, verbose=False
            )
        return tuple(tokens)

    def decode(self, tokens: Sequence[int]) -> str:
        decode = self._tokenizer.decode
        return str(decode(list(tokens), skip_special_tokens=True, clean_up_tokenization_spaces=False))

    def _extensions(self, token: int) -> Tokens:
        """Return `token` and every longer token that begins with it, such as `",` and `"}` for `"`."""
        piece = self._tokenizer.convert_ids_to_tokens(token)
        onward = range(bisect_left(self._pieces, (piece, 0)), len(self._pieces))
        matching = takewhile(lambda index: self._pieces[index][0].startswith(piece), onward)
        return tuple(self._pieces[index][1] for index in matching)

    def matching(self, pattern: str) -> dict[int, str]:
        """Return each token whose whole text matches `pattern`, with that text."""
        matches = re.compile(pattern, re.DOTALL).fullmatch
        return {token: text for token, text in self._texts.items() if matches(text)}

    @cached_property
    def numerals(self) -> dict[int, str]:
        """The tokens that can be part of a number."""
        return self.matching(r" ?[-0-9.]+| ")

    @cached_property
    def separators(self) -> Tokens:
        """The tokens that can follow a number in JSON."""
        return tuple(self.matching(r"[,}\]\n].*"))

    @cached_property
    def _texts(self) -> dict[int, str]:
        # Some tokenizers drop a leading space, so each token is decoded after another.
        anchor = self.encode("a")
        start = len(self.decode(anchor))
        return {token: self.decode((*anchor, token))[start:] for _, token in self._pieces}
