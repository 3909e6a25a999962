"""One reply as it is written: choosing among whole labels, and generating text and numbers.

Each step is a generator that yields the queries it needs and is sent their answers. That lets
many replies advance together, in shared passes over the model.
"""

import random
import re
from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

import numpy as np

from samefacts.errors import ModelError
from samefacts.models.local.options import Options
from samefacts.models.local.readers import LogProbabilities, TokenQuery, in_blocks, shared_length
from samefacts.models.local.vocabulary import Tokens, Vocabulary
from samefacts.models.local.writing import NOT_A_NUMBER, TokenDraw

T = TypeVar("T")
# Queries are sent their scores, and a draw its token.
Steps = Generator[list[TokenQuery] | TokenDraw, Any, T]
_total = np.logaddexp.reduce

_STRING_BODY = re.compile(r'(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*')
_OPEN_ESCAPE = re.compile(r"(\\(u[0-9a-fA-F]{0,3})?)?")
_DIGITS = r"(0|[1-9][0-9]{0,14})"
# For integers and for other numbers: what a value may be, and what it may be so far.
_INTEGER = re.compile(rf" ?-?{_DIGITS}"), re.compile(rf" ?-?{_DIGITS}?")
_NUMBER = re.compile(rf" ?-?{_DIGITS}(\.[0-9]{{1,8}})?"), re.compile(rf" ?-?({_DIGITS}(\.[0-9]{{0,8}})?)?")


class OutOfTokens(Exception):
    """The reply reached `max_tokens`."""


class Draft:
    """A prompt and the reply so far. Its draws depend only on `key` and the options.

    Args:
        common: The prompt's tokens with no case in it. As far as the two agree, they are read apart.
    """

    def __init__(
        self, vocabulary: Vocabulary, prompt: str, common: Tokens, *, key: str, options: Options
    ) -> None:
        self.text = ""
        self.generated: list[int] = []
        self.prompt = vocabulary.encode(prompt)
        self._vocabulary = vocabulary
        self._opening = vocabulary.last_part(prompt)
        settled = self.prompt[: -len(vocabulary.encode(self._opening))]
        if settled + vocabulary.encode(self._opening) != self.prompt:  # some tokenizers mark a text's start
            self._opening, settled = prompt, ()
        self._settled = in_blocks(settled, shared_length(settled, common))
        self._temperature = options.temperature
        self._tokens_left = options.max_tokens
        self._random = random.Random(f"{options.seed}:{key}")

    def spend_token(self) -> None:
        if not self._tokens_left:
            raise OutOfTokens
        self._tokens_left -= 1

    def choose(self, options: Sequence[Sequence[str]]) -> Steps[tuple[int, list[float]]]:
        """Draw one of several ways to go on, each given as the texts that it could begin with.

        Returns:
            The option drawn, and the model's probability for each before temperature is applied.
        """
        if len(options) == 1:
            return 0, [1.0]
        spellings = [[self._encode(self.text + text) for text in texts] for texts in options]
        every = [tokens for option in spellings for tokens in option]
        start = min(shared_length(min(every), max(every)), min(map(len, every)) - 1)
        answers = iter((yield [query for tokens in every for query in self._queries(tokens, start)]))
        scores = np.empty(len(options))
        for index, option in enumerate(spellings):
            scores[index] = _total([sum(_total(next(answers)) for _ in tokens[start:]) for tokens in option])
        return self._draw(scores), np.exp(scores - _total(scores)).tolist()

    def write_string(self) -> Steps[None]:
        def body(text: str) -> str:
            return match[0] if (match := _STRING_BODY.match(text)) else ""

        self.text += '"'
        opened = self.text
        yield from self.write_text(until=lambda text: not _OPEN_ESCAPE.fullmatch(text, len(body(text))))
        self.text = f'{opened}{body(self.text[len(opened) :])}"'

    def write_number(self, *, integer: bool) -> Steps[None]:
        whole, partial = _INTEGER if integer else _NUMBER
        # The space before a number is often part of its first token.
        context, number = self._encode(self.text.rstrip(" ")), ""
        numerals, separators = self._vocabulary.numerals, self._vocabulary.separators
        while allowed := tuple(token for token, text in numerals.items() if partial.fullmatch(number + text)):
            onward, ending = yield [TokenQuery(context, allowed), TokenQuery(context, separators)]
            may_end = [_total(ending)] if whole.fullmatch(number) else []
            drawn = self._draw(np.append(onward, may_end))
            if drawn == len(allowed):
                break
            self.spend_token()
            context += (allowed[drawn],)
            number += numerals[allowed[drawn]]
        self.text += number.lstrip()

    def write_text(self, *, until: Callable[[str], bool] | None = None) -> Steps[None]:
        """Generate until the model ends its turn, or the new text satisfies `until`."""
        context = self._encode(self.text)
        # Decoding from one token back keeps a leading space that some tokenizers would drop.
        start = len(context) - 1
        skipped = len(self._vocabulary.decode(context[start:]))

        def written() -> str:
            return self._vocabulary.decode(context[start:])[skipped:]

        try:
            while not (until and until(written())):
                token = yield TokenDraw(
                    context, self._temperature, self._random.random(), self._tokens_left + 1
                )
                if token in self._vocabulary.stops:
                    break
                self.spend_token()
                self.generated.append(token)
                context += (token,)
        finally:
            self.text += written()

    def _queries(self, tokens: Tokens, start: int) -> list[TokenQuery]:
        """Ask for the chance of `tokens[start:]`, whose last token may run on into whatever follows."""
        inner = [TokenQuery(tokens[:index], (tokens[index],)) for index in range(start, len(tokens) - 1)]
        return [*inner, TokenQuery(tokens[:-1], self._vocabulary.extensions(tokens[-1]))]

    def _encode(self, reply: str) -> Tokens:
        return self._settled + self._vocabulary.encode(self._opening + self._vocabulary.literal(reply))

    def _draw(self, scores: LogProbabilities) -> int:
        if not np.isfinite(scores.max()):
            raise ModelError(NOT_A_NUMBER)
        if self._temperature == 0:
            return int(scores.argmax())
        totals = np.exp((scores - scores.max()) / self._temperature).cumsum()
        return int(totals.searchsorted(self._random.random() * totals[-1], side="right"))
