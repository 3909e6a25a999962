"""The user's own function as a model."""

import asyncio
import contextlib
import inspect
import json
import os
import threading
import traceback
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import Future
from copy import deepcopy
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from samefacts.errors import ModelError
from samefacts.models.interface import Failure, FailureKind, Reply, Request, StopReason
from samefacts.models.python_code import load
from samefacts.models.secrets import Redactor, environment_secrets
from samefacts.models.settings import ModelSettings


class PythonAdapter:
    """Calls `function(messages, case)`, which returns text or a dict."""

    batch_size = 1

    def __init__(self, settings: ModelSettings, folder: Path) -> None:
        self._timeout = settings.timeout
        try:
            self._function: Callable[..., Any] = settings.function or load(settings.name, folder)
        except (Exception, SystemExit) as error:
            raise ModelError(f"{settings.title} could not be loaded. {_describe(error)}") from None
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
        try:
            async with limit:
                result = await self._call(request.messages, deepcopy(dict(request.case or {})))
            text = _as_text(result)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise  # the run is stopping; any other cancellation is the function's own
            late = f"No reply within {self._timeout:g} seconds."
            return Failure(request.key, FailureKind.CALL, late if limit.expired() else _describe(error))
        return Reply(request.key, StopReason.COMPLETE, self._redactor.reply(text))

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
        raise TypeError(f"the function returned {type(result).__name__}, not text or a dict")
    return result.encode(errors="replace").decode()


def _plain(value: Any) -> Any:
    with contextlib.suppress(AttributeError):
        return value.tolist()  # NumPy
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


def _describe(error: BaseException) -> str:
    """Name an exception and the line that raised it, without any secret that it repeats."""
    ours = (str(Path(__file__).parent), "<frozen", str(Path(inspect.__file__).with_name("importlib")))
    frames = [
        item for item in traceback.extract_tb(error.__traceback__) if not item.filename.startswith(ours)
    ]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    # Read the environment afresh: the function may have renewed a token.
    said = Redactor(environment_secrets(os.environ)).error(str(error)).encode(errors="replace").decode()
    return f"{type(error).__name__}: {said[:600]}{place}"
