"""Tool calls through chat templates of three kinds, with a real tokenizer and no weights."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from support.asking import QUESTION

from samefacts.errors import ModelError
from samefacts.models.interface import Message, Reply, StopReason, Tool
from samefacts.models.local.vocabulary import Vocabulary

pytestmark = pytest.mark.real_model
REQUEST = replace(QUESTION, tools=(Tool("pay", "Pay out.", {"type": "object", "properties": {}}),))
TEXT_ONLY = (
    "{{ tools | tojson }}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}CALLS<|im_end|>"
    "{% endfor %}<|im_start|>assistant\n"
)
CALLS = (
    "{% for c in m.tool_calls or [] %}[{{ c.function.name }} {{ c.function.arguments | tojson }}]{% endfor %}"
)
AS_JSON = '{"name": "pay", "arguments": {"to": "Al"}}'
AS_XML = "<tool_call><function=pay><parameter=to>Al</parameter></function></tool_call>"


def vocabulary(template=None, family="llama"):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer.chat_template = template or tokenizer.chat_template
    return Vocabulary(tokenizer, stops=(), config=SimpleNamespace(model_type=family))


def read(words, written):
    prompt, tokens = words.encode(words.prompt(REQUEST, think=False)), words.encode(written)
    return words.tools.read(Reply("", StopReason.COMPLETE, words.decode(tokens)), REQUEST, prompt, tokens)


@pytest.mark.parametrize(
    ("family", "calls", "written", "shown"),
    [
        ("granite", "", f"<file_sep>[{AS_JSON}, {AS_JSON}]", f"assistant\n<file_sep>[{AS_JSON}, {AS_JSON}]<"),
        ("qwen3_5", CALLS, AS_XML * 2, '[pay {"to": "Al"}]' * 2),
    ],
)
def test_calls_are_read_and_shown_again_with_their_results(family, calls, written, shown):
    words = vocabulary(TEXT_ONLY.replace("CALLS", calls), family)
    reply = read(words, written)
    assert [(call.name, json.loads(call.arguments)) for call in reply.tool_calls] == [
        ("pay", {"to": "Al"})
    ] * 2
    results = [Message("tool", "Paid.<|im_end|>", call=call) for call in reply.tool_calls]
    prompt = words.prompt(REQUEST.followed_by(reply, *results), think=False)
    assert shown in prompt and "Pay out." in prompt and prompt.count("tool\nPaid.") == 2
    assert words.encode(prompt).count(*words.encode("<|im_end|>")) == 5
    assert read(words, '{"decision": "approve", "name": "Al"}').tool_calls == ()


def test_a_template_that_would_drop_the_tools_is_refused():
    with pytest.raises(ModelError, match="no place for tools"):
        vocabulary().prompt(REQUEST, think=False)
