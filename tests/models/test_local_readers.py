"""Shared passes give what a plain pass over each context gives, for each kind of architecture."""

import random

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from samefacts.models.local import readers
from samefacts.models.local.readers import TokenQuery, TreeReader, WholeReader, reader_for

TINY = {
    "vocab_size": 16,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "initializer_range": 0.2,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
MIXED = {"sliding_window": 4, "layer_types": ["sliding_attention", "full_attention"]}
ARCHITECTURES = [
    ("llama", {}, TreeReader),
    ("qwen3", {}, TreeReader),
    ("gpt2", {}, TreeReader),
    ("mistral", {"sliding_window": 4}, TreeReader),
    ("gemma3_text", MIXED, TreeReader),
    ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}, WholeReader),
    ("lfm2", {"layer_types": ["conv", "full_attention"]}, WholeReader),
    ("bloom", {}, WholeReader),
]


def tiny(kind, **extra):
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **TINY, **extra)).eval()


@pytest.mark.parametrize(("kind", "extra", "expected"), ARCHITECTURES)
def test_every_context_reads_as_it_would_alone(kind, extra, expected, monkeypatch):
    monkeypatch.setattr(readers, "CPU_PASS_TOKENS", 7)
    monkeypatch.setattr(readers, "SPARE_TOKENS", 12)
    model = tiny(kind, **extra)
    reader = reader_for(model)
    assert isinstance(reader, expected)
    rng = random.Random(1)
    seen = [(3, 4, 5, 6, 7, 8)]
    for _ in range(6):
        for _ in range(5):
            stem = rng.choice(seen)
            seen.append(
                stem[: rng.randint(1, len(stem))] + tuple(rng.choices([3, 4, 5], k=rng.randint(0, 6)))
            )
        contexts = rng.choices(seen, k=7)
        for context, answer in zip(contexts, reader.read([TokenQuery(c) for c in contexts]), strict=True):
            with torch.no_grad():
                alone = model(torch.tensor([context])).logits[0, -1].log_softmax(-1)
            torch.testing.assert_close(answer, alone, atol=1e-4, rtol=0)


def test_a_prefix_is_read_once_and_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(readers, "SPARE_TOKENS", 30)
    model = tiny("llama")
    read = []
    model.get_input_embeddings().register_forward_hook(lambda _, given, __: read.append(given[0].numel()))
    reader = reader_for(model)
    first, second = (3,) * 20, (4,) * 20
    reader.read([TokenQuery((*first, 5, 6)), TokenQuery((*first, 5, 7)), TokenQuery((*first, 5, 7))])
    reader.read([TokenQuery(second)])
    reader.read([TokenQuery((*first, 8))])
    reader.read([TokenQuery((5,) * 40)])
    reader.read([TokenQuery(second)])
    assert read == [23, 20, 1, 40, 11]
