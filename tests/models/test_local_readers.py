"""Shared passes give what a plain pass over each context gives, for each kind of architecture."""

import random
from unittest.mock import Mock

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.generation.utils import DeferredStopCheck

from samefacts.models.local import attention, readers
from samefacts.models.local.device import BatchLimits
from samefacts.models.local.readers import Reader, TokenQuery, TreeReader, in_blocks, reader_for
from samefacts.models.local.writing import TokenDraw, write_batch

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
    ("gemma2", MIXED | {"attn_logit_softcapping": 1.0}, TreeReader),
    ("afmoe", {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}, TreeReader),
    ("granite", {"attention_multiplier": 0.1, "logits_scaling": 4.0}, TreeReader),
    ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}, Reader),
    ("lfm2", {"layer_types": ["conv", "full_attention"]}, Reader),
    ("bloom", {}, Reader),
    ("dory", {"n_input_layers": 0, "n_output_layers": 1}, Reader),
]


def tiny(kind, **extra):
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **TINY | extra)).eval()


@torch.no_grad()
def alone(model, context):
    return model(torch.tensor([context])).logits[0, -1].double().log_softmax(-1)


@pytest.mark.parametrize(("kind", "extra", "expected"), ARCHITECTURES)
def test_every_context_reads_as_it_would_alone(kind, extra, expected):
    model = tiny(kind, **extra)
    reader = reader_for(model, BatchLimits(replies=8, pass_tokens=7, kept_tokens=20))
    assert type(reader) is expected
    rng = random.Random(1)
    seen = [(3, 4, 5, 6, 7, 8)]
    for _ in range(6):
        for _ in range(5):
            stem = rng.choice(seen)
            seen.append(
                stem[: rng.randint(1, len(stem))] + tuple(rng.choices([3, 4, 5], k=rng.randint(0, 6)))
            )
        contexts = rng.choices(seen, k=7)
        answers = reader.read([TokenQuery(context, range(16)) for context in contexts])
        for context, answer in zip(contexts, answers, strict=True):
            assert answer == pytest.approx(alone(model, context).numpy(), abs=1e-4)


class Story:
    def __init__(self, context, temperature, length):
        self.context, self._temperature, self._left = context, temperature, length
        self._random = random.Random(repr(context))
        self._ask()

    def send(self, token):
        self.context, self._left = (*self.context, token), self._left - 1
        self._ask()

    def _ask(self):
        over = not self._left or self.context[-1] == TINY["eos_token_id"]
        self.asks = (
            None if over else TokenDraw(self.context, self._temperature, self._random.random(), self._left)
        )


@pytest.mark.parametrize("stops_late", [False, True])
@pytest.mark.parametrize(("kind", "extra"), [each[:2] for each in ARCHITECTURES])
def test_every_reply_is_written_as_it_would_be_alone(kind, extra, stops_late, monkeypatch):
    if stops_late:  # as on Apple's GPUs, where `generate` takes one more step after it is told to stop
        monkeypatch.setattr(DeferredStopCheck, "is_supported", lambda *_, **__: True)
        monkeypatch.setattr(torch, "Event", Mock)
    model, limits = tiny(kind, **extra), BatchLimits(replies=10, pass_tokens=7, kept_tokens=200)
    reader = reader_for(model, limits)
    together, apart = (
        [Story((3, 4, 5, *range(3, 3 + n)), temperature=n % 3 / 2, length=1 + n % 7) for n in range(12)]
        for _ in range(2)
    )
    while any(story.asks for story in together):
        write_batch(model, reader, limits, together)
    for story in apart:
        while draw := story.asks:
            totals = (alone(model, draw.context) / (draw.temperature or 1e-9)).softmax(0).cumsum(0)
            story.send(int((totals <= draw.quantile).sum()))
    assert [story.context for story in together] == [story.context for story in apart]


def test_a_system_prompt_is_read_in_the_same_passes_whatever_came_before():
    model, passes = tiny("llama"), []
    model.get_input_embeddings().register_forward_hook(
        lambda _, given, __: passes.append(given[0].flatten().tolist())
    )
    system, other = (3,) * 150, (3,) * 140 + (4,) * 10
    asked = [TokenQuery(in_blocks((*each, 5, 6), 150), range(16)) for each in (system, other)]
    reader = reader_for(model, BatchLimits(replies=8, pass_tokens=512, kept_tokens=180))
    answers = reader.read(asked)
    assert sorted(passes) == sorted([[3] * 128, [3] * 22, [3] * 12 + [4] * 10, [5, 6, 5, 6]])
    reader.read([TokenQuery((7,) * 12, (3,))])  # makes it forget a part of one block
    del passes[:]
    reader.read([TokenQuery(query.context, (3,)) for query in asked])
    assert [len(each) for each in passes] == [22, 3]
    assert answers[0] == pytest.approx(alone(model, (*system, 5, 6)).numpy(), abs=1e-4)


def test_a_prefix_is_read_once_and_memory_is_bounded():
    model = tiny("llama")
    read = []
    model.get_input_embeddings().register_forward_hook(lambda _, given, __: read.append(given[0].numel()))
    reader = reader_for(model, BatchLimits(replies=8, pass_tokens=512, kept_tokens=70))
    first, second = (3,) * 20, (4,) * 20
    twins = [(*first, 5, 6), (*first, 5, 7), (*first, 5, 7)]
    for contexts in [twins, [second], [(*first, 8)], [(5,) * 40], [(*second, 6)]]:
        reader.read([TokenQuery(context, (3,)) for context in contexts])
    assert read == [23, 20, 1, 40, 12]


@pytest.mark.parametrize("kind", ["llama", "bloom"])
def test_a_repeat_takes_no_pass_until_its_answer_is_forgotten(kind, monkeypatch):
    monkeypatch.setattr(readers, "_KEPT_ANSWERS", 2)
    model, passes = tiny(kind), []
    model.get_input_embeddings().register_forward_hook(lambda *_: passes.append(1))
    reader = reader_for(model, BatchLimits(replies=8, pass_tokens=512, kept_tokens=4))
    # The first two hold the same tokens in the same order.
    first, second, third = TokenQuery((3, 4), (5, 6)), TokenQuery((3, 4, 5), (6,)), TokenQuery((7,), (3,))
    answers = [reader.read([query])[0].tolist() for query in (first, second, first, second)]
    assert len(passes) == 2 and answers[:2] == answers[2:] and list(map(len, answers[:2])) == [2, 1]
    reader.read([third])
    assert reader.read([first])[0] == pytest.approx(answers[0], abs=1e-5) and len(passes) == 4


@pytest.mark.parametrize(("kind", "extra"), [each[:2] for each in ARCHITECTURES if each[2] is TreeReader])
def test_a_pass_in_many_rows_reads_each_context_as_it_would_alone(kind, extra, monkeypatch):
    monkeypatch.setattr(attention, "_SCORES_AT_ONCE", 1)
    model, plain = (tiny(kind, **extra, num_attention_heads=4, num_key_value_heads=2) for _ in range(2))
    shapes, rng = [], random.Random(2)
    model.get_input_embeddings().register_forward_hook(lambda _, given, __: shapes.append(given[0].shape))
    contexts = [(3, 4, 5, *rng.choices(range(3, 16), k=rng.randint(1, 9))) for _ in range(40)]
    reader = reader_for(model, BatchLimits(replies=8, pass_tokens=512, kept_tokens=1000))
    answers = reader.read([TokenQuery(context, range(16)) for context in contexts])
    assert len(shapes) == 1 and shapes[0][0] > 5
    for context, answer in zip(contexts, answers, strict=True):
        assert answer == pytest.approx(alone(plain, context).numpy(), abs=1e-4)


def test_more_contexts_than_fit_are_read_a_part_at_a_time():
    model = tiny("llama")
    reader = reader_for(model, BatchLimits(replies=8, pass_tokens=512, kept_tokens=40))
    contexts = [(3, 4, *(token,) * 20) for token in range(16)]
    read = []
    with model.get_input_embeddings().register_forward_hook(lambda _, ids, __: read.append(ids[0].numel())):
        answers = reader.read([TokenQuery(context, range(16)) for context in contexts])
    assert max(read) <= 40 + 22 and sum(read) == 2 + 16 * 20
    for context, answer in zip(contexts, answers, strict=True):
        assert answer == pytest.approx(alone(model, context).numpy(), abs=1e-4)


def test_a_finished_reply_is_not_carried_past_the_last_position():
    model, limits = tiny("gpt2", n_positions=12), BatchLimits(replies=10, pass_tokens=7, kept_tokens=200)
    reader = reader_for(model, limits)
    stories = [Story((3,) * 11, temperature=0, length=2), Story((4, 5), temperature=0, length=8)]
    while any(story.asks for story in stories):
        write_batch(model, reader, limits, stories)
    assert [len(story.context) for story in stories] == [13, 10]
