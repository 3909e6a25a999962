"""How each provider's API writes a question, an episode, a reply and an error."""

import base64
import hashlib
import json
from typing import NamedTuple

from support.scripts import CallTool, CutOff, Filter, Refuse, Result, Say


class Said(NamedTuple):
    """A model's earlier turn, as it was sent back. Each call is (id, name, arguments)."""

    calls: list
    signature: str | None


class Returned(NamedTuple):
    id: str | None
    text: str


class BrokenEpisode(Exception):
    """A step that a real provider would turn away."""


def read_episode(turns, signed):
    """Return the user's turns and the tools' results, from a list of texts, `Said` and `Returned`."""
    texts, results, waiting = [], [], []
    for turn in turns:
        if isinstance(turn, Returned):
            if not (call := next((call for call in waiting if call[0] == turn.id), None)):
                raise BrokenEpisode(f"No tool call has the id {turn.id}.")
            waiting.remove(call)
            results.append(Result(call[1], call[2], turn.text))
        elif waiting:
            break
        elif isinstance(turn, Said):
            if signed and turn.signature != signature([call[1:] for call in turn.calls]):
                raise BrokenEpisode("The signature of an earlier turn is missing or has changed.")
            waiting = list(turn.calls)
        else:
            texts.append(turn)
    if waiting:
        raise BrokenEpisode(f"The call to {waiting[0][1]} is not followed by its result.")
    return texts, results


def signature(calls):
    """Depends only on the turn, so that a server that has been restarted still knows it."""
    return base64.b64encode(hashlib.sha256(json.dumps(calls, sort_keys=True).encode()).digest()).decode()


def _text(content):
    return "".join(part["text"] for part in content) if isinstance(content, list) else content


def _arguments(written):
    try:
        return json.loads(written)
    except ValueError:
        return written


def _tokens(request, say):
    given = (say.input_tokens, say.output_tokens)
    later = "".join([*request.turns, *(result.text for result in request.results)])
    natural = (len(request.text + later) // 4 + 1, len(say.text or "") // 4 + 1)
    return [default if count is None else count for count, default in zip(given, natural, strict=True)]


def _split(request, answer):
    """Return what is said, the calls by their ids, and the turn's signature, if it gets one."""
    calls = [answer] if isinstance(answer, CallTool) else answer if isinstance(answer, list) else []
    signed = signature([(call.name, call.arguments) for call in calls]) if request.signed else None
    return (
        Say(None) if calls else answer,
        {f"call_{request.number}_{n}": c for n, c in enumerate(calls)},
        signed,
    )


class Chat:
    """Signs in `reasoning_content`, which some compatible servers want back."""

    @staticmethod
    def read(body, path):
        system, turns = None, []
        for message in body["messages"]:
            if message["role"] == "system":
                system = _text(message["content"])
            elif message["role"] == "assistant":
                calls = [
                    (call["id"], call["function"]["name"], _arguments(call["function"]["arguments"]))
                    for call in message.get("tool_calls") or ()
                ]
                turns.append(Said(calls, message.get("reasoning_content")))
            elif message["role"] == "tool":
                turns.append(Returned(message["tool_call_id"], _text(message["content"])))
            else:
                turns.append(_text(message["content"]))
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        tools = [tool.get("function", {}).get("name") for tool in body.get("tools", ())]
        return body["model"], system, schema, tools, turns

    @staticmethod
    def reply(request, answer):
        say, calls, signed = _split(request, answer)
        message = {"role": "assistant", "content": say.text} | (
            {"reasoning_content": signed} if signed else {}
        )
        reason = {CutOff: "length", Filter: "content_filter"}.get(type(say), "stop")
        if isinstance(say, Refuse):
            message |= {"content": None, "refusal": say.text}
        if calls:
            message["tool_calls"] = [
                {"id": name, "type": "function", "function": {"name": call.name, "arguments": call.written}}
                for name, call in calls.items()
            ]
            reason = "tool_calls"
        sent, made = _tokens(request, say)
        return {
            "id": f"chatcmpl-{request.number}",
            "object": "chat.completion",
            "created": 0,
            "model": say.model or request.model,
            "choices": [{"index": 0, "message": message, "finish_reason": say.reason or reason}],
            "usage": {"prompt_tokens": sent, "completion_tokens": made, "total_tokens": sent + made},
        }

    @staticmethod
    def error(error):
        return {"error": {"message": error.message, "type": "error", "code": None, **error.detail}}


class Responses:
    error = Chat.error

    @staticmethod
    def read(body, path):
        system, turns = body.get("instructions"), []
        for item in body["input"]:
            kind = item.get("role") or item["type"]
            if kind in ("system", "developer"):
                system = _text(item["content"])
            elif kind == "user":
                turns.append(_text(item["content"]))
            elif kind == "function_call_output":
                turns.append(Returned(item["call_id"], item["output"]))
            else:
                if not isinstance(turns[-1], Said):
                    turns.append(Said([], item.get("encrypted_content")))
                if kind == "function_call":
                    turns[-1].calls.append((item["call_id"], item["name"], _arguments(item["arguments"])))
        schema = body.get("text", {}).get("format", {}).get("schema")
        return body["model"], system, schema, [tool.get("name") for tool in body.get("tools", ())], turns

    @staticmethod
    def reply(request, answer):
        say, calls, signed = _split(request, answer)
        number, done = request.number, {"status": "completed"}
        reasoning = {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": signed}
        output = [reasoning] if signed else []
        if say.text:
            part = {"type": "output_text", "text": say.text, "annotations": []}
            content = [{"type": "refusal", "refusal": say.text} if isinstance(say, Refuse) else part]
            output.append(
                {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content} | done
            )
        for name, call in calls.items():
            named = {"id": f"fc_{name}", "call_id": name, "name": call.name, "arguments": call.written}
            output.append({"type": "function_call", **named, **done})
        reason = say.reason or {CutOff: "max_output_tokens", Filter: "content_filter"}.get(type(say))
        sent, made = _tokens(request, say)
        return {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": 0,
            "model": say.model or request.model,
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "error": None,
            "output": output,
            "usage": {"input_tokens": sent, "output_tokens": made, "total_tokens": sent + made},
        }


class Messages:
    @staticmethod
    def read(body, path):
        turns = []
        for message in body["messages"]:
            content = message["content"]
            blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
            if message["role"] == "assistant":
                calls = [(b["id"], b["name"], b["input"]) for b in blocks if b["type"] == "tool_use"]
                turns.append(Said(calls, blocks[0].get("signature")))
            elif blocks[0]["type"] == "tool_result":
                turns += [Returned(block["tool_use_id"], block["content"]) for block in blocks]
                _check_one_turn(turns, len(blocks))
            else:
                turns.append(_text(blocks))
        schema = body.get("output_config", {}).get("format", {}).get("schema")
        tools = [tool.get("name") for tool in body.get("tools", ())]
        return body["model"], _text(body.get("system")), schema, tools, turns

    @staticmethod
    def reply(request, answer):
        say, calls, signed = _split(request, answer)
        content = [{"type": "thinking", "thinking": "Let me see.", "signature": signed}] if signed else []
        content += [{"type": "text", "text": say.text}] if say.text else []
        content += [
            {"type": "tool_use", "id": name, "name": call.name, "input": call.arguments}
            for name, call in calls.items()
        ]
        reason = {CutOff: "max_tokens", Refuse: "refusal", Filter: "refusal"}.get(type(say), "end_turn")
        sent, made = _tokens(request, say)
        return {
            "id": f"msg_{request.number}",
            "type": "message",
            "role": "assistant",
            "model": say.model or request.model,
            "content": content,
            "stop_reason": say.reason or ("tool_use" if calls else reason),
            "usage": {"input_tokens": sent, "output_tokens": made},
        }

    @staticmethod
    def error(error):
        kinds = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
        kind = kinds.get(error.status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": error.message, **error.detail}}


class Gemini:
    """Gives its calls no ids, so results are matched by name and order."""

    @staticmethod
    def read(body, path):
        turns = []
        for content in body["contents"]:
            parts = content["parts"]
            if content.get("role") == "model":
                calls = [(c["name"], c["name"], c["args"]) for p in parts if (c := p.get("functionCall"))]
                turns.append(Said(calls, parts[0].get("thoughtSignature")))
            elif results := [part["functionResponse"] for part in parts if "functionResponse" in part]:
                turns += [Returned(result["name"], *result["response"].values()) for result in results]
                _check_one_turn(turns, len(results))
            else:
                turns.append(_text(parts))
        system = _text(body.get("systemInstruction", {}).get("parts"))
        schema = body.get("generationConfig", {}).get("responseJsonSchema")
        tools = [
            each["name"] for tool in body.get("tools", ()) for each in tool.get("functionDeclarations", ())
        ]
        return path.rpartition("/models/")[2].rpartition(":")[0], system, schema, tools, turns

    @staticmethod
    def reply(request, answer):
        say, calls, signed = _split(request, answer)
        parts = [{"text": say.text}] if say.text else []
        parts += [{"functionCall": {"name": call.name, "args": call.arguments}} for call in calls.values()]
        if signed and parts:
            parts[0]["thoughtSignature"] = signed
        reason = {CutOff: "MAX_TOKENS", Refuse: "SAFETY", Filter: "SAFETY"}.get(type(say), "STOP")
        sent, made = _tokens(request, say)
        return {
            "candidates": [
                {"content": {"role": "model", "parts": parts}, "finishReason": say.reason or reason}
            ],
            "modelVersion": say.model or request.model,
            "usageMetadata": {"promptTokenCount": sent, "candidatesTokenCount": made},
        }

    @staticmethod
    def error(error):
        return {"error": {"code": error.status, "message": error.message, **error.detail}}


class Service:
    @staticmethod
    def read(body, path):
        return "", None, None, [], [json.dumps(body)]

    @staticmethod
    def reply(request, answer):
        return answer.text

    @staticmethod
    def error(error):
        return {"detail": error.message}


def _check_one_turn(turns, results):
    """Anthropic and Google want all of a step's results in the very next turn."""
    before = turns[-results - 1]
    if not isinstance(before, Said) or len(before.calls) != results:
        raise BrokenEpisode("The turn after tool calls must hold a result for each.")
