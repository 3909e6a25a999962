"""Free text, written in batches by transformers' `generate`, with each reply's own seeded draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from transformers import LogitsProcessorList, StoppingCriteriaList

from samefacts.errors import ModelError
from samefacts.models.local.device import BatchLimits, context_length
from samefacts.models.local.readers import TOKEN_BITS, Reader, TreeReader
from samefacts.models.local.vocabulary import Tokens

NOT_A_NUMBER = "the model's output is not a number. Check its weights, or use dtype: float32."
_MOST_STEPS = 512  # in one call of `generate`, whose memory is set aside at the start


@dataclass(frozen=True, slots=True)
class TokenDraw:
    """Asks for the token after `context` that lies at `quantile` of the model's distribution.

    Attributes:
        most: The most tokens that may be asked for in a row, with this one.
    """

    context: Tokens
    temperature: float
    quantile: float
    most: int


class Writer(Protocol):
    @property
    def asks(self) -> object:
        """What it waits for."""

    def send(self, token: int, /) -> None: ...


@torch.inference_mode()
def write_batch(model: Any, reader: Reader, limits: BatchLimits, writers: Sequence[Writer]) -> None:
    """Answer the draws of as many writers as fit in one batch, until about half of those have finished."""
    waiting = [(writer, writer.asks) for writer in writers if isinstance(writer.asks, TokenDraw)]
    waiting.sort(key=lambda pair: -len(pair[1].context))
    length = len(waiting[0][1].context)
    # A row that has finished is still computed, and must not pass the model's last position.
    steps = min(_MOST_STEPS, max(draw.most for _, draw in waiting), context_length(model) - length + 1)
    fitting = min(limits.replies, limits.kept_tokens // (length + steps))
    batch = dict(waiting[: max(1, fitting) if isinstance(reader, TreeReader) else 1])
    contexts = [draw.context for draw in batch.values()]
    padded = torch.tensor([(-1,) * (length - len(each)) + each for each in contexts], device=model.device)
    shared = {}
    if isinstance(reader, TreeReader):
        shared["cache"] = reader.cache([context[:-1] for context in contexts], room=steps + 1)
    sampler = _Sampler(batch)
    model.generate(
        input_ids=padded.clamp(min=0) & TOKEN_BITS,
        attention_mask=(padded >= 0).long(),
        max_new_tokens=steps,
        pad_token_id=0,
        logits_processor=LogitsProcessorList([sampler.draw]),
        stopping_criteria=StoppingCriteriaList([sampler.should_stop]),
        **shared,
    )


class _Sampler:
    """Draws each row's token, hands it to the row's writer, and leaves `generate` no other choice."""

    def __init__(self, batch: dict[Writer, TokenDraw]) -> None:
        self._writers = list(batch)
        self._open = dict(enumerate(batch.values()))

    def draw(self, _: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        rows = list(self._open)
        settings = [(draw.temperature, draw.quantile) for draw in self._open.values()]
        temperature, quantile = logits.new_tensor(settings).reshape(-1, 2).T[..., None]
        scores = logits[rows]
        best, tokens = scores.max(-1, keepdim=True)
        if not best.isfinite().all():
            raise ModelError(NOT_A_NUMBER)
        if temperature.any():
            totals = scores.sub_(best).div_(temperature).exp_().cumsum_(-1)
            # In float32 a quantile can round to 1, which lies past the last token.
            drawn = torch.searchsorted(totals, quantile.clamp(max=1 - 2e-7) * totals[:, -1:], right=True)
            tokens = drawn.where(temperature > 0, tokens)
        for row, token in zip(rows, tokens[:, 0].tolist(), strict=True):
            writer, context = self._writers[row], (*self._open.pop(row).context, token)
            writer.send(token)
            if isinstance(writer.asks, TokenDraw) and writer.asks.context == context:
                self._open[row] = writer.asks
        logits[rows, tokens[:, 0]] = torch.inf
        return logits

    def should_stop(self, tokens: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        # `generate` computes finished rows to the end, so the rest do better to start again without them.
        finished = len(self._writers) - len(self._open)
        done = not self._open or finished >= max(4, len(self._open))
        return torch.full((len(tokens),), done, device=tokens.device)
