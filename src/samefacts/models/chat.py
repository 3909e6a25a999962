"""The Chat Completions API: OpenAI, Azure, OpenRouter, Ollama and any compatible server."""

import json
from typing import Any

from samefacts.models.endpoint import Endpoint
from samefacts.models.failures import ProviderError
from samefacts.models.hosted import HostedAdapter, name_of, text_of, usage_of
from samefacts.models.interface import Message, Reply, Request, StopReason, ToolCall, Usage
from samefacts.models.providers import TOOLS_NEED_NO_REASONING, generation, takes_schema_beside_tools
from samefacts.models.settings import ModelSettings

_OUTCOMES = {
    "stop": StopReason.COMPLETE,
    "eos": StopReason.COMPLETE,
    "eos_token": StopReason.COMPLETE,
    "tool_calls": StopReason.COMPLETE,
    "function_call": StopReason.COMPLETE,
    "length": StopReason.TRUNCATED,
    "content_filter": StopReason.FILTERED,
}
# Where DeepSeek, vLLM, OpenRouter, LiteLLM and Gemini put what they want back at the next step.
_REASONING = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
_SIGNATURES = ("extra_content", "provider_specific_fields")
# OpenRouter's names for makers' own hosts, where they differ from the model's prefix.
_MAKERS_HOSTS = {"google": "google-ai-studio", "mistralai": "mistral", "x-ai": "xai", "qwen": "alibaba"}


class OpenAIAdapter(HostedAdapter):
    """What Chat Completions and Responses share."""

    def __init__(self, settings: ModelSettings, endpoint: Endpoint) -> None:
        super().__init__(settings, endpoint)
        self._marks_cache = _pays_for_cache_writes(settings)
        self._schema_beside_tools = takes_schema_beside_tools(settings.model)

    def settings_for(self, request: Request) -> dict[str, Any]:
        settings = self.settings
        body = {**settings.params, **request.params, "model": settings.name}
        if settings.provider == "openrouter":
            body["provider"] = _pinned_host(settings)
        return body

    def system_message(self, request: Request, body: dict[str, Any], text_type: str) -> dict[str, Any]:
        """Write the system prompt. Where that saves money, mark it for the cache, and say so in `body`."""
        if not (self._marks_cache and request.system and request.schema is not None):
            return {"role": "system", "content": request.system}
        body.setdefault("prompt_cache_options", {"mode": "explicit"})
        block = {"type": text_type, "text": request.system, "prompt_cache_breakpoint": {"mode": "explicit"}}
        return {"role": "system", "content": [block]}

    def reply_format(self, request: Request) -> dict[str, Any] | None:
        enforced = self.settings.structured_output
        if request.schema is None or enforced == "none" or (request.tools and not self._schema_beside_tools):
            return None
        if enforced == "json":
            return {"type": "json_object"}
        schema = {"name": "reply", "strict": True, "schema": dict(request.schema)}
        return {"type": "json_schema", "json_schema": schema}

    def advice(self, error: ProviderError) -> str:
        if self.settings.provider == "openrouter" and error.status == 404:
            return "Name a host that serves this model, with `params: {provider: {order: [HOST]}}`."
        if error.status == 400 and all(word in error.message for word in ("tools", "reasoning_effort")):
            return TOOLS_NEED_NO_REASONING
        return super().advice(error)


class ChatAdapter(OpenAIAdapter):
    path = "/chat/completions"

    def body(self, request: Request) -> dict[str, Any]:
        body = self.settings_for(request)
        system = [] if request.system is None else [self.system_message(request, body, "text")]
        body["messages"] = [*system, {"role": "user", "content": request.user}, *map(_turn, request.later)]
        if request.tools:
            tools = [{"type": "function", "function": tool.as_function} for tool in request.tools]
            body["tools"] = [*body.get("tools", ()), *tools]
        if form := self.reply_format(request):
            body["response_format"] = form
        return body

    @staticmethod
    def parse(key: str, body: dict[str, Any], raw: str) -> Reply | ProviderError:
        choice = (body["choices"] or [{}])[0]
        if choice.get("error") or choice.get("finish_reason") == "error":  # OpenRouter's host failed midway
            return ProviderError.read(200, json.dumps(choice), {})
        message = choice.get("message") or {}
        outcome = _OUTCOMES.get(choice.get("finish_reason"), StopReason.UNFINISHED)
        content = message.get("content")
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        if message.get("refusal"):
            outcome, content = StopReason.REFUSED, message["refusal"]
        given = [*(message.get("tool_calls") or ()), {"function": message.get("function_call")}]
        calls = tuple(
            ToolCall(
                text_of(function.get("name")),
                text_of(function.get("arguments")),
                text_of(call.get("id")) or f"call_{number}",
            )
            for number, call in enumerate(given)
            if (function := call.get("function"))
        )
        return Reply(
            key,
            outcome,
            text_of(content),
            calls,
            name_of(body.get("model")),
            _usage(body.get("usage")),
            raw,
            id=name_of(body.get("id")),
            fingerprint=name_of(body.get("system_fingerprint")),
            tier=name_of(body.get("service_tier")),
        )


def _turn(message: Message) -> dict[str, Any]:
    """Write a later message. The model's own goes back with its reasoning and its calls' signatures."""
    turn = message.as_chat
    if body := message.provider_body:
        said = body["choices"][0]["message"]
        turn |= {name: said[name] for name in _REASONING if said.get(name)}
        for call, given in zip(turn.get("tool_calls", ()), said.get("tool_calls") or (), strict=False):
            call |= {name: given[name] for name in _SIGNATURES if given.get(name)}
    return turn


def _usage(usage: dict[str, Any] | None) -> Usage | None:
    if not isinstance(usage, dict) or usage.get("prompt_tokens") is None:
        return None
    details = usage.get("prompt_tokens_details") or {}
    return usage_of(
        input=usage["prompt_tokens"],
        output=usage.get("completion_tokens"),
        cache_read=details.get("cached_tokens"),
        cache_write=details.get("cache_write_tokens"),
    )


def _pinned_host(settings: ModelSettings) -> dict[str, Any]:
    """Hold OpenRouter to one host, the model's maker by default: hosts run different builds of a model."""
    given = settings.params.get("provider") or {}
    maker = settings.name.partition("/")[0]
    order = given.get("only") or [_MAKERS_HOSTS.get(maker, maker)]
    return {"order": order, "require_parameters": True, **given, "allow_fallbacks": False}


def _pays_for_cache_writes(settings: ModelSettings) -> bool:
    """From GPT-5.6, OpenAI charges extra to cache each whole prompt unless the shared part is marked."""
    return (
        settings.provider == "openai" and not settings.base_url and generation("gpt", settings.name) >= (5, 6)
    )
