"""How each provider's API writes a question, a reply and an error."""

import json

from support.scripts import CallTool, CutOff, Filter, Refuse, Say


def _text(content):
    return "".join(part["text"] for part in content) if isinstance(content, list) else content


def _tokens(request, say):
    given = (say.input_tokens, say.output_tokens)
    natural = (len(request.text) // 4 + 1, len(say.text or "") // 4 + 1)
    return [default if count is None else count for count, default in zip(given, natural, strict=True)]


def _split(answer):
    return (Say(None), answer) if isinstance(answer, CallTool) else (answer, None)


class Chat:
    @staticmethod
    def read(body, path):
        turns = {message["role"]: _text(message["content"]) for message in body["messages"]}
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        return body["model"], turns.get("system"), turns["user"], schema

    @staticmethod
    def reply(request, answer):
        say, tool = _split(answer)
        message = {"role": "assistant", "content": say.text}
        reason = {CutOff: "length", Filter: "content_filter"}.get(type(say), "stop")
        if isinstance(say, Refuse):
            message |= {"content": None, "refusal": say.text}
        if tool:
            function = {"name": tool.name, "arguments": json.dumps(tool.arguments)}
            message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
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


class Messages:
    @staticmethod
    def read(body, path):
        schema = body.get("output_config", {}).get("format", {}).get("schema")
        return body["model"], _text(body.get("system")), _text(body["messages"][-1]["content"]), schema

    @staticmethod
    def reply(request, answer):
        say, tool = _split(answer)
        content = [{"type": "text", "text": say.text}] if say.text else []
        reason = {CutOff: "max_tokens", Refuse: "refusal", Filter: "refusal"}.get(type(say), "end_turn")
        if tool:
            content = [{"type": "tool_use", "id": "toolu_1", "name": tool.name, "input": tool.arguments}]
            reason = "tool_use"
        sent, made = _tokens(request, say)
        return {
            "id": f"msg_{request.number}",
            "type": "message",
            "role": "assistant",
            "model": say.model or request.model,
            "content": content,
            "stop_reason": say.reason or reason,
            "usage": {"input_tokens": sent, "output_tokens": made},
        }

    @staticmethod
    def error(error):
        kinds = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
        kind = kinds.get(error.status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": error.message, **error.detail}}


class Gemini:
    @staticmethod
    def read(body, path):
        system = _text(body.get("systemInstruction", {}).get("parts"))
        schema = body.get("generationConfig", {}).get("responseJsonSchema")
        model = path.rpartition("/models/")[2].rpartition(":")[0]
        return model, system, _text(body["contents"][-1]["parts"]), schema

    @staticmethod
    def reply(request, answer):
        say, tool = _split(answer)
        parts = [{"text": say.text}] if say.text else []
        reason = {CutOff: "MAX_TOKENS", Refuse: "SAFETY", Filter: "SAFETY"}.get(type(say), "STOP")
        if tool:
            parts = [{"functionCall": {"name": tool.name, "args": tool.arguments}}]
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
