"""The user's own function as a model."""

import asyncio
import contextlib
import inspect
import json
import os
import threading
import traceback
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from samefacts.errors import ModelError
from samefacts.models.interface import Failure, FailureKind, Reply, Request, StopReason
from samefacts.models.python_code import load
from samefacts.models.secrets import Redactor, environment_secrets
from samefacts.models.settings import ModelSettings


class _NoReply(TypeError):
    """The function returned something that is no reply."""


class _Message(dict[str, str]):
    """A message that notes being read, since text that a function never reads cannot have swayed it."""

    def __init__(self, message: Mapping[str, str], unread: set[str] | None = None) -> None:
        super().__init__(message)
        self._mark_read = partial((unread or set()).discard, dict.get(self, "role", ""))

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


class PythonAdapter:
    """Calls `function(messages, case)`, which returns text or a dict."""

    batch_size = 1

    def __init__(self, settings: ModelSettings, folder: Path) -> None:
        self._timeout = settings.timeout
        try:
            self._function: Callable[..., Any] = settings.function or load(settings.name, folder)
        except (Exception, SystemExit) as error:
            raise ModelError(
                f"{settings.title} could not be loaded. {_name(error)}: {_words(error)}"
            ) from None
        try:
            inspect.signature(self._function).bind("messages", "case")
        except TypeError:
            raise ModelError(f"{settings.title} must be a function of (messages, case).") from None
        self._redactor = Redactor(environment_secrets(os.environ))

    async def answer(self, requests: Sequence[Request]) -> AsyncIterator[Reply | Failure]:
        for request in requests:
            yield await self._ask(request)

    async def _ask(self, request: Request) -> Reply | Failure:
        limit = asyncio.timeout(self._timeout)
        unread = {message["role"] for message in request.messages}
        messages = [_Message(message, unread) for message in request.messages]
        try:
            async with limit:
                result = await self._call(messages, deepcopy(dict(request.case or {})))
            text = _as_text(result)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise  # the run is stopping; any other cancellation is the function's own
            if limit.expired():
                late = (
                    f"No reply within {self._timeout:g} seconds. Check the function, or raise its `timeout`."
                )
                return Failure(request.key, FailureKind.CALL, late, timed_out=True)
            what = str(error) if isinstance(error, _NoReply) else f"The function raised {_name(error)}."
            return Failure(request.key, FailureKind.CALL, what, detail=_words(error))
        raw = json.dumps({"unread": sorted(unread)}) if unread else None
        return Reply(request.key, StopReason.COMPLETE, self._redactor.reply(text), raw=raw)

    async def _call(self, *arguments: object) -> object:
        if inspect.iscoroutinefunction(self._function):
            return await self._function(*arguments)
        result = await asyncio.wrap_future(_in_thread(self._function, arguments))
        return await result if inspect.isawaitable(result) else result

    async def close(self) -> None:
        pass


def _in_thread(function: Callable[..., object], arguments: Sequence[object]) -> Future[object]:
    """Run a function in a daemon thread. In a pool, one that hangs would keep the process from exiting."""
    future: Future[object] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            can_travel = isinstance(error, Exception) and not isinstance(error, StopIteration)
            future.set_exception(error if can_travel else RuntimeError(f"the function raised {error!r}"))

    threading.Thread(target=run, daemon=True).start()
    return future


def _as_text(result: object) -> str:
    if isinstance(result, Mapping) or hasattr(result, "model_dump"):
        result = json.dumps(result, ensure_ascii=False, default=_plain)
    if not isinstance(result, str):
        raise _NoReply(f"The function returned {type(result).__name__}, not text or a dict.")
    return result.encode(errors="replace").decode()


def _plain(value: Any) -> Any:
    with contextlib.suppress(AttributeError):
        return value.tolist()  # NumPy
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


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
