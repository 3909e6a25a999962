"""What suits the device that a model runs on: its precision, and how much work it is given at once."""

import sys
from dataclasses import dataclass
from typing import Any

import psutil  # type: ignore[import-untyped]
import torch

_LEADING_TOKENS = 32


def find_device(named: str | None) -> torch.device:
    return torch.device(named or torch.accelerator.current_accelerator(check_available=True) or "cpu")


def native_dtype(device: torch.device) -> str:
    """Return bfloat16 where the device computes in it. Anywhere else it is slower than float32."""
    if device.type == "cpu":
        native = torch.cpu.get_capabilities().get("avx512_bf16")
    else:
        native = device.type != "cuda" or torch.cuda.is_bf16_supported(including_emulation=False)
    return "bfloat16" if native else "float32"


def context_length(model: Any) -> int:
    return getattr(model.config.get_text_config(), "max_position_embeddings", sys.maxsize)


def refine_logits(head: Any, given: tuple[torch.Tensor], logits: torch.Tensor) -> torch.Tensor:
    """Work out the likeliest tokens' logits again in float32, as a forward hook on the output layer.

    A logit over 16 comes in steps of 1/8 in bfloat16, which would tie labels and move a probability by 0.03.
    """
    logits = logits.float()
    leading = logits.topk(min(_LEADING_TOKENS, logits.shape[-1]), sorted=False).indices
    exact = (head.weight[leading].float() @ given[0].float()[..., None])[..., 0]
    return logits.scatter_(-1, leading, exact if head.bias is None else exact + head.bias[leading])


@dataclass(frozen=True, slots=True)
class BatchLimits:
    """How much a model is given at once.

    Attributes:
        replies: Replies that advance together.
        pass_tokens: Tokens in one pass. Fewer waste time on loading weights, and more are slow to interrupt.
        kept_tokens: Tokens that the prefix tree keeps. A batch being written may hold as many again.
    """

    replies: int
    pass_tokens: int
    kept_tokens: int


def limits_for(model: Any) -> BatchLimits:
    """Give the prefix tree a quarter of the memory that the weights leave free."""
    token_bytes = 0
    for layer in model.config.get_text_config().per_layer_config:
        heads = getattr(layer, "num_attention_heads", 1)
        width = getattr(layer, "head_dim", None) or layer.hidden_size // heads
        token_bytes += (
            2 * (getattr(layer, "num_key_value_heads", None) or heads) * width * model.dtype.itemsize
        )
    if model.device.type not in ("cpu", "mps"):  # Apple's GPUs share the machine's memory
        return BatchLimits(512, 2048, torch.accelerator.get_memory_info(model.device)[0] // 4 // token_bytes)
    # Weights that are mapped from their file count as available. A small model need not fill a large machine.
    weights = model.get_memory_footprint()
    spare = min((psutil.virtual_memory().available - weights) // 4, 2 * weights)
    return BatchLimits(64, 512, max(4096, spare // token_bytes))
