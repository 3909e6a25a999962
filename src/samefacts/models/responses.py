"""OpenAI's Responses API, which its recent models need in order to reason and call tools."""

from typing import Any

from samefacts.models.chat import OpenAIAdapter
from samefacts.models.hosted import name_of, text_of, usage_of
from samefacts.models.interface import Message, Reply, Request, StopReason, ToolCall, Usage

_INCOMPLETE = {"max_output_tokens": StopReason.TRUNCATED, "content_filter": StopReason.FILTERED}


class ResponsesAdapter(OpenAIAdapter):
    """Sends the whole episode at each step, so that the provider need keep nothing."""

    path = "/responses"

    def body(self, request: Request) -> dict[str, Any]:
        body = {"store": False, **self.settings_for(request)}
        # Not `instructions`, which every reply would repeat.
        system = [] if request.system is None else [self.system_message(request, body, "input_text")]
        later = [item for message in request.later for item in _items(message)]
        body["input"] = [*system, {"role": "user", "content": request.user}, *later]
        if request.tools:
            # This API makes a tool strict unless told not to, and then requires every parameter.
            tools = [{"type": "function", **tool.as_function, "strict": False} for tool in request.tools]
            body["tools"] = [*body.get("tools", ()), *tools]
        if form := self.reply_format(request):
            body["text"] = {
                **body.get("text", {}),
                "format": {"type": form["type"], **form.get("json_schema", {})},
            }
        return body

    @staticmethod
    def parse(key: str, body: dict[str, Any], raw: str) -> Reply:
        items = body["output"]
        outcome = StopReason.COMPLETE
        if body["status"] != "completed":
            reason = (body.get("incomplete_details") or {}).get("reason", "")
            outcome = _INCOMPLETE.get(reason, StopReason.UNFINISHED)
        said = [item for item in items if item.get("type") == "message"]
        final = [item for item in said if item.get("phase") != "commentary"]
        parts = [part for item in final or said for part in item["content"]]
        text = "".join(text_of(part.get("text")) for part in parts if part.get("type") == "output_text")
        if refusals := [text_of(part.get("refusal")) for part in parts if part.get("type") == "refusal"]:
            outcome, text = StopReason.REFUSED, refusals[0]
        calls = tuple(
            ToolCall(text_of(item["name"]), text_of(item.get("arguments")), text_of(item.get("call_id")))
            for item in items
            if item.get("type") == "function_call"
        )
        if said and not final and not calls and outcome is StopReason.COMPLETE:
            outcome = StopReason.UNFINISHED  # it only said what it was going to do
        return Reply(
            key,
            outcome,
            text,
            calls,
            name_of(body.get("model")),
            _usage(body.get("usage")),
            raw,
            id=name_of(body.get("id")),
            tier=name_of(body.get("service_tier")),
        )


def _items(message: Message) -> list[dict[str, Any]]:
    """The model's own items go back as they came, with their encrypted reasoning and their phase."""
    if body := message.provider_body:
        return list(body["output"])
    if message.call:
        return [{"type": "function_call_output", "call_id": message.call.id, "output": message.text}]
    return [{"role": message.role, "content": message.text}]


def _usage(usage: dict[str, Any] | None) -> Usage | None:
    if not isinstance(usage, dict) or usage.get("input_tokens") is None:
        return None
    details = usage.get("input_tokens_details") or {}
    return usage_of(
        input=usage["input_tokens"],
        output=usage.get("output_tokens"),
        cache_read=details.get("cached_tokens"),
        cache_write=details.get("cache_write_tokens"),
    )
