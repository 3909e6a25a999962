"""Attention for the prefix tree's passes on a CPU, where torch's fused kernel takes half as long again."""

from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

_NAME = "samefacts_sdpa"
_SCORES_AT_ONCE = 2**21  # about what the processor's cache holds


def use_matrix_attention(model: Any) -> None:
    """Switch a model that would use torch's kernel on a CPU. Any other stays as it is."""
    if model.device.type == "cpu" and model.config._attn_implementation == "sdpa":
        AttentionInterface.register(_NAME, _attend)
        AttentionMaskInterface.register(_NAME, sdpa_mask)
        model.set_attn_implementation(_NAME)


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: Any,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """Attend by two matrix products, with the scores in float32 so that large ones are not rounded."""
    # `generate` gives a boolean mask, or none.
    from_tree = attention_mask is not None and attention_mask.is_floating_point()
    if not from_tree or any(options.get(name) is not None for name in ("softcap", "position_bias")):
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    rows, heads, length, width = query.shape
    # Heads that share their keys are stacked, so that the keys need not be repeated for each.
    stacked = query.reshape(rows, key.shape[1], -1, width).float() * (options.get("scaling") or width**-0.5)
    at_once = max(1, _SCORES_AT_ONCE // (rows * stacked.shape[2] * key.shape[2]))
    parts = []
    for queries, keys, values in zip(
        *(each.split(at_once, 1) for each in (stacked, key, value)), strict=True
    ):
        scores = queries @ keys.float().mT
        scores.view(rows, -1, length, scores.shape[-1]).add_(attention_mask)
        parts.append(torch.softmax(scores, -1, out=scores).to(values.dtype) @ values)
    return torch.cat(parts, 1).view(rows, heads, length, -1).transpose(1, 2).contiguous(), None
