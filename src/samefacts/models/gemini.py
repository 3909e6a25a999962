"""Google's Gemini API, through generateContent."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import httpx2
from google import genai
from google.genai import errors, types
from pydantic import ValidationError
from pydantic.alias_generators import to_snake

from samefacts.errors import ModelError
from samefacts.models.connection import Connection, Response
from samefacts.models.endpoint import Endpoint
from samefacts.models.hosted import HostedAdapter, name_of, text_of, usage_of
from samefacts.models.interface import Message, Reply, Request, StopReason, ToolCall, Usage
from samefacts.models.providers import takes_schema_beside_tools
from samefacts.models.settings import ModelSettings

_FILTERS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR")
_OUTCOMES = {
    "STOP": StopReason.COMPLETE,
    "MAX_TOKENS": StopReason.TRUNCATED,
    "CONTINUATION": StopReason.TRUNCATED,
    **dict.fromkeys(_FILTERS, StopReason.FILTERED),
}
_ONE_RAW_CALL = {
    "should_return_http_response": True,
    "automatic_continuation": False,
    "automatic_function_calling": {"disable": True},
}


class _Relay(httpx2.AsyncBaseTransport):
    """Posts what the SDK has written. The SDK holds no key and no address, so it can log neither."""

    def __init__(self, connection: Connection, root: str) -> None:
        self._connection, self._root = connection, root

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = self._root + request.url.raw_path.decode()
        response = await self._connection.post(url, json.loads(request.content))
        # The body is already unpacked, so it must not come with the header that says how it was packed.
        headers = [
            (name.encode(), value.encode(errors="replace"))
            for name, value in response.headers.items()
            if name.lower() != "content-encoding"
        ]
        return httpx2.Response(response.status, headers=headers, content=response.content)


class GeminiAdapter(HostedAdapter):
    def __init__(self, settings: ModelSettings, endpoint: Endpoint) -> None:
        super().__init__(settings, endpoint)
        try:
            types.GenerateContentConfig.model_validate(settings.params)
        except ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
            raise ModelError(f"{settings.title}: Gemini does not take these params. {faults}") from None
        root, _, version = endpoint.url.rpartition("/")
        if not re.fullmatch(r"v\d+(alpha|beta)?\d*", version):
            # The -latest aliases exist only in the beta API.
            root, version = endpoint.url, "v1beta" if settings.name.endswith("-latest") else ""
        http = httpx2.AsyncClient(transport=_Relay(self.connection, root.rstrip("/")))
        options = types.HttpOptions(
            base_url="https://relay.invalid", api_version=version or None, httpx_async_client=http
        )
        self._client = genai.Client(api_key="unused", vertexai=False, http_options=options)

    def body(self, request: Request) -> dict[str, Any]:
        config = {to_snake(name): value for name, value in {**self.settings.params, **request.params}.items()}
        config |= {"system_instruction": request.system, **_ONE_RAW_CALL}
        if request.tools:
            functions = [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters_json_schema": tool.parameters,
                }
                for tool in request.tools
            ]
            config["tools"] = [*config.get("tools", ()), {"function_declarations": functions}]
        if request.later:
            # Past the SDK's types, which would refuse a part with a field that is newer than they are.
            contents = _contents([Message("user", request.user), *request.later])
            config["http_options"] = {"extra_body": {"contents": contents}}
        may_enforce = not request.tools or takes_schema_beside_tools(self.settings.model)
        if request.schema is not None and self.settings.structured_output != "none" and may_enforce:
            config["response_mime_type"] = "application/json"
            if self.settings.structured_output == "schema":
                config["response_json_schema"] = dict(request.schema)
        return {"model": self.settings.name, "contents": request.user, "config": config}

    async def send(self, body: dict[str, Any]) -> Response:
        try:
            sent = (await self._client.aio.models.generate_content(**body)).sdk_http_response
        except errors.APIError as error:
            failed: Any = error.response
            return Response(failed.status_code, failed.headers, failed.content)
        assert sent is not None
        return Response(200, sent.headers or {}, (sent.body or "").encode())

    @staticmethod
    def parse(key: str, body: dict[str, Any], raw: str) -> Reply:
        if not body.keys() & {"candidates", "promptFeedback", "usageMetadata"}:
            raise LookupError("not a Gemini reply")
        candidate = (body.get("candidates") or [{}])[0]
        outcome = _OUTCOMES.get(candidate.get("finishReason"), StopReason.UNFINISHED)
        if (body.get("promptFeedback") or {}).get("blockReason"):
            outcome = StopReason.FILTERED
        parts = (candidate.get("content") or {}).get("parts") or []
        text = "".join(text_of(part.get("text")) for part in parts if not part.get("thought"))
        calls = tuple(
            ToolCall(text_of(call["name"]), json.dumps(call.get("args") or {}), text_of(call.get("id")))
            for part in parts
            if (call := part.get("functionCall"))
        )
        model = name_of(body.get("modelVersion"))
        return Reply(
            key,
            outcome,
            text,
            calls,
            model,
            _usage(body.get("usageMetadata")),
            raw,
            id=name_of(body.get("responseId")),
        )

    async def close(self) -> None:
        await super().close()
        self._client.close()


def _contents(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """The model's parts go back as they came, for their signatures. A step's results share one turn."""
    return [
        {
            "role": "model" if role == "assistant" else "user",
            "parts": [p for each in group for p in _parts(each)],
        }
        for role, group in groupby(messages, key=lambda message: message.role)
    ]


def _parts(message: Message) -> list[dict[str, Any]]:
    if body := message.provider_body:
        return list(body["candidates"][0]["content"]["parts"])
    if call := message.call:
        result = {"name": call.name, "response": {"error" if message.is_error else "output": message.text}}
        return [{"functionResponse": result | ({"id": call.id} if call.id else {})}]
    return [{"text": message.text}]


def _usage(usage: dict[str, Any] | None) -> Usage | None:
    if not usage or not isinstance(usage, dict):
        return None
    counts = usage_of(
        input=usage.get("promptTokenCount"),
        output=usage.get("candidatesTokenCount"),
        cache_read=usage.get("cachedContentTokenCount"),
    )
    thoughts = usage_of(input=0, output=usage.get("thoughtsTokenCount"), cache_read=0)
    return counts and thoughts and replace(counts, output=counts.output + thoughts.output)
