"""The user's own function as a model."""

import asyncio
import inspect
import json
import os
import threading
import traceback
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from samefacts.errors import ModelError
from samefacts.models.estimator import EstimatorAdapter
from samefacts.models.interface import (
    Adapter,
    Failure,
    FailureKind,
    Message,
    Reply,
    Request,
    StopReason,
    ToolCall,
)
from samefacts.models.python_code import load
from samefacts.models.python_tools import Recorder, as_json, read_steps
from samefacts.models.secrets import Redactor, environment_secrets
from samefacts.models.settings import ModelSettings, is_estimator


class _NoReply(TypeError):
    """The function returned something that is no reply."""


class _Message(dict[str, str]):
    """A message that notes being read, since text that a function never reads cannot have swayed it."""

    def __init__(
        self, message: Mapping[str, str], unread: set[str] | None = None, name: str | None = None
    ) -> None:
        super().__init__(message)
        self._mark_read = partial((unread or set()).discard, name or "")

    def __getitem__(self, key: str) -> str:
        if key != "role":
            self._mark_read()
        return super().__getitem__(key)

    def __getattribute__(self, name: str) -> Any:
        # Libraries written in C or Rust read a dict directly, but they ask what it is first.
        super().__getattribute__("_mark_read")()
        return super().__getattribute__(name)

    def __iter__(self) -> Iterator[str]:
        self._mark_read()
        return super().__iter__()

    def __repr__(self) -> str:
        self._mark_read()
        return super().__repr__()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def open_python_model(settings: ModelSettings, folder: Path) -> Adapter:
    try:
        model = settings.estimator if settings.estimator is not None else settings.function
        model = load(settings.name, folder) if model is None else model
    except (Exception, SystemExit) as error:
        raise ModelError(f"{settings.title} could not be loaded. {_name(error)}: {_words(error)}") from None
    return EstimatorAdapter(settings, model) if is_estimator(model) else PythonAdapter(settings, model)


class PythonAdapter:
    """Calls `function(messages, case)`, with `tools` if it takes them. It returns a reply or a transcript."""

    batch_size = 1

    def __init__(self, settings: ModelSettings, function: Callable[..., Any]) -> None:
        self._timeout = settings.timeout
        self._function = function
        try:
            signature = inspect.signature(function)
            self._tools = signature.parameters.get("tools") if list(signature.parameters)[2:] else None
            signature.bind("messages", "case", **({"tools": ()} if self._tools else {}))
        except TypeError:
            raise ModelError(
                f"{settings.title} must be a function of (messages, case) or (messages, case, tools), "
                "or a fitted scikit-learn estimator."
            ) from None
        self._redactor = Redactor(environment_secrets(os.environ))

    async def answer(self, requests: Sequence[Request]) -> AsyncIterator[Reply | Failure]:
        for request in requests:
            yield await self._ask(request)

    async def _ask(self, request: Request) -> Reply | Failure:
        limit, recorder = asyncio.timeout(self._timeout), Recorder(request)
        messages, unread = _watched(request)
        call = partial(self._function, messages, deepcopy(dict(request.case or {})))
        if self._tools and (request.tools or self._tools.default is self._tools.empty):
            call = partial(call, tools=recorder.tools())
        note: dict[str, object] = {}
        try:
            async with limit:
                text, told = _read(await _result(call), request)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise  # the run is stopping; any other cancellation is the function's own
            failure = self._failure(request, recorder.error or error, timed_out=limit.expired())
            if not recorder.results:
                return failure
            # What it did before it failed stays done, and may have broken a rule.
            text, told, note = None, [], {"failure": failure.message, "detail": failure.detail}
        finally:
            recorder.close()
        if recorder.error and not recorder.results:
            return self._failure(request, recorder.error, timed_out=False)
        finished = text is not None and not (recorder.ran_out or recorder.error)
        note = ({"unread": sorted(unread)} if unread else {}) | note
        return Reply(
            request.key,
            StopReason.COMPLETE if finished else StopReason.UNFINISHED,
            self._safe(text or ""),
            raw=json.dumps(note) if note else None,
            transcript=tuple(map(self._safe_message, recorder.transcript(told))),
        )

    def _failure(self, request: Request, error: BaseException, *, timed_out: bool) -> Failure:
        if timed_out:
            late = f"No reply within {self._timeout:g} seconds. Check the function, or raise its `timeout`."
            return Failure(request.key, FailureKind.CALL, late, timed_out=True)
        what = str(error) if isinstance(error, _NoReply) else f"The function raised {_name(error)}."
        return Failure(request.key, FailureKind.CALL, what, detail=_words(error))

    def _safe(self, text: str) -> str:
        return self._redactor.reply(text).encode(errors="replace").decode()

    def _safe_message(self, message: Message) -> Message:
        def safe(call: ToolCall) -> ToolCall:
            return replace(call, arguments=self._safe(call.arguments))

        calls, call = tuple(map(safe, message.tool_calls)), message.call and safe(message.call)
        return replace(message, text=self._safe(message.text), tool_calls=calls, call=call)

    async def close(self) -> None:
        pass


def _watched(request: Request) -> tuple[list[_Message], set[str]]:
    """Return a request's messages, and the names of those that matter and are not yet read."""
    names: list[str | None] = ["user"] if request.system is None else ["system", "user"]
    unread = {*filter(None, names)}
    if request.later:
        names += [*[None] * (len(request.later) - 1), "turn"]
        unread.add("turn")
    return [_Message(each, unread, name) for each, name in zip(request.messages, names, strict=True)], unread


async def _result(call: partial[Any]) -> object:
    if inspect.iscoroutinefunction(call):
        return await call()
    result = await asyncio.wrap_future(_in_thread(call))
    return await result if inspect.isawaitable(result) else result


def _in_thread(function: Callable[[], object]) -> Future[object]:
    """Run a function in a daemon thread. In a pool, one that hangs would keep the process from exiting."""
    future: Future[object] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            can_travel = isinstance(error, Exception) and not isinstance(error, StopIteration)
            future.set_exception(error if can_travel else RuntimeError(f"the function raised {error!r}"))

    threading.Thread(target=run, daemon=True).start()
    return future


def _read(result: object, request: Request) -> tuple[str | None, list[Message]]:
    """Return a function's answer, or None if its transcript ends without one, and the steps before it."""
    if isinstance(result, Mapping) or hasattr(result, "model_dump"):
        return as_json(result), []
    if isinstance(result, str):
        return result, []
    wrong = _NoReply(f"The function returned {type(result).__name__}, not text, a dict or a transcript.")
    if not isinstance(result, list):
        raise wrong
    try:
        steps = read_steps(result, user_turns=1 + sum(each.role == "user" for each in request.later))
    except (ValueError, TypeError, LookupError, AttributeError):
        raise wrong from None
    if not steps:
        raise wrong
    return (None, steps) if steps[-1].call else (steps[-1].text, steps[:-1])


def _name(error: BaseException) -> str:
    """Name an exception and the line that raised it."""
    ours = (str(Path(__file__).parent), "<frozen", str(Path(inspect.__file__).with_name("importlib")))
    frames = [
        item for item in traceback.extract_tb(error.__traceback__) if not item.filename.startswith(ours)
    ]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}{place}"


def _words(error: BaseException) -> str:
    """Return what an exception says, without any secret that it repeats."""
    # Read the environment afresh: the function may have renewed a token.
    return Redactor(environment_secrets(os.environ)).error(str(error)).encode(errors="replace").decode()[:600]
