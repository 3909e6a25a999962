import asyncio
import functools
import importlib
import json
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.asking import QUESTION, ask, ask_all
from support.engine_runs import ask as ask_engine
from support.engine_runs import numbered
from support.servers import serve

from samefacts.errors import ModelError
from samefacts.models.interface import FailureKind, StopReason
from samefacts.models.registry import identity
from samefacts.models.settings import ModelSettings

GUIDE = Path(__file__).parents[2] / "docs" / "python-models.md"


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])


def code(entry, folder=Path()):
    return identity(ModelSettings.model_validate(entry), folder)["code"]


def test_a_function_gets_the_messages_and_the_case():
    def plain(messages, case):
        return {"roles": [turn["role"] for turn in messages], "high": np.int64(case["score"]) > 680}

    async def asynchronous(messages, case):
        return plain(messages, case)

    for function in (plain, asynchronous, lambda messages, case: asynchronous(messages, case)):
        reply = ask(function)
        assert (reply.outcome, json.loads(reply.text)) == (
            "complete",
            {"roles": ["system", "user"], "high": True},
        )


def test_plain_functions_run_side_by_side():
    together = threading.Barrier(40, timeout=30)
    replies = ask_all(lambda messages, case: str(together.wait()), [QUESTION] * 40)
    assert len({reply.text for reply in replies}) == 40


@pytest.mark.parametrize(
    "raised",
    [KeyError("income"), TimeoutError("db"), SystemExit(0), StopIteration(), asyncio.CancelledError()],
)
def test_an_exception_fails_one_call(raised):
    def plain(messages, case):
        if not case:
            raise raised
        return "approve"

    async def asynchronous(messages, case):
        return plain(messages, case)

    for function in (plain, asynchronous):
        failed, answered = ask_all(function, [replace(QUESTION, case=None), QUESTION])
        assert (failed.kind, answered.text) == (FailureKind.CALL, "approve")
        assert "No reply within" not in failed.message


def test_a_failure_names_its_line_and_hides_keys(monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", "vendor-0123456789")
    monkeypatch.setenv("SORT_KEY", "decision")

    def decide(messages, case):
        raise PermissionError("vendor-0123456789 has expired")

    failure = ask(decide)
    assert re.fullmatch(r"The function raised PermissionError \(test_\w+\.py, line \d+\)\.", failure.message)
    assert failure.detail == "[hidden] has expired"
    assert ask(lambda messages, case: "decision vendor-0123456789").text == "decision [hidden]"


def test_no_answer_is_not_a_reply():
    assert "returned NoneType" in ask(lambda messages, case: None).message
    release = threading.Event()
    assert "No reply within" in ask({"model": lambda messages, case: release.wait(), "timeout": 0.05}).message
    release.set()


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def decide(:", "SyntaxError"),
        ("import absent_package", "absent_package"),
        ("def other(messages, case): ...", "no attribute 'decide'"),
        ("def decide(messages): ...", r"\(messages, case\)"),
        ("decide = 3", r"\(messages, case\)"),
    ],
)
def test_code_that_cannot_be_called_stops_the_run(tmp_path, source, expected):
    (tmp_path / "agent.py").write_text(source)
    with pytest.raises(ModelError, match=expected):
        ask("python/agent:decide", folder=tmp_path)


def test_an_edit_to_an_imported_module_is_noticed_and_run(tmp_path):
    (tmp_path / "desk").mkdir()
    (tmp_path / "desk" / "agent.py").write_text(
        "from .rules import WORD\ndecide = lambda messages, case: WORD"
    )
    (tmp_path / "desk" / "rules.py").write_text("from house_words import WORD")
    seen = []
    for word in ("one", "two"):
        (tmp_path / "house_words.py").write_text(f"WORD = {word!r}")
        assert ask("python/desk.agent:decide", folder=tmp_path).text == word
        seen.append(code("python/desk.agent:decide", tmp_path))
    (tmp_path / "unrelated.py").write_text("")
    assert seen[0] != seen[1] == code("python/desk.agent:decide", tmp_path)


def test_audits_in_two_folders_each_get_their_own_package(tmp_path):
    for word in ("one", "two"):
        (tmp_path / word / "desk").mkdir(parents=True)
        (tmp_path / word / "desk" / "agent.py").write_text(f"decide = lambda messages, case: {word!r}")
    for word in ("one", "two", "one"):
        assert ask("python/desk.agent:decide", folder=tmp_path / word).text == word


def test_a_live_function_is_known_by_its_code_and_the_values_it_reads():
    def above(limit):
        return lambda messages, case: str(case["score"] > limit)

    def configured(config):
        def decide(messages, case):
            reply = {}
            reply["high"] = case["score"] > config["limit"]
            return reply

        return decide

    def general(messages, case, limit):
        return str(case["score"] >= limit)

    class Agent:
        def __init__(self, limit):
            self.limit = limit

        def __call__(self, messages, case):
            return str(case["score"] > self.limit)

    def every(limit):
        made = (
            above(limit),
            configured({"limit": limit}),
            functools.partial(general, limit=limit),
            Agent(limit),
            Agent([limit]).__call__,
            above(np.array([limit])),
        )
        return [code(function) for function in made]

    assert every(680) == every(680)
    assert len({*every(680), *every(700)}) == 12


def test_a_live_functions_own_log_does_not_make_it_a_new_model(tmp_path):
    state = {"limit": 680, "log": []}

    def decide(messages, case):
        state["log"].append(messages)
        return str(state["limit"])

    assert [ask_engine(tmp_path, decide, numbered(3)).calls.sent for _ in range(3)] == [3, 0, 0]
    state["limit"] = 700
    assert ask_engine(tmp_path, decide, numbered(3)).texts[0] == "700"


SCRIPT = """
from samefacts.models.python_code import function_fingerprint
from samefacts.models.settings import ModelSettings

def above(limit):
    return lambda messages, case: str(case["score"] > limit)

print(function_fingerprint(ModelSettings.model_validate(above(680))))
"""


def test_a_live_function_is_the_same_in_every_process_until_its_file_is_edited(tmp_path):
    def printed(source, seed):
        (tmp_path / "script.py").write_text(source)
        environment = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output([sys.executable, tmp_path / "script.py"], env=environment)

    assert printed(SCRIPT, "1") == printed(SCRIPT, "2") != printed(f"{SCRIPT}MODEL = 'other'", "1")


def test_a_module_that_was_imported_before_an_edit_is_loaded_afresh(tmp_path):
    (tmp_path / "shelf").mkdir()
    (tmp_path / "shelf" / "agent.py").write_text("from . import rules\ndecide = lambda *_: rules.WORD")
    (tmp_path / "shelf" / "rules.py").write_text("WORD = 'one'")
    sys.path.append(str(tmp_path))
    importlib.import_module("shelf.agent")
    (tmp_path / "shelf" / "rules.py").write_text("WORD = 'two'")
    assert ask("python/shelf.agent:decide").text == "two"


@pytest.fixture
def guide(tmp_path):
    """A folder with each file that the guide shows."""
    for source, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", GUIDE.read_text("utf-8"), re.S):
        (tmp_path / name).write_text(source, "utf-8")
    return tmp_path


def test_the_guides_retrieval_agent(guide, monkeypatch):
    (guide / "policies").mkdir()
    (guide / "policies" / "score.txt").write_text("A score of 680 is enough.")
    (guide / "policies" / "boats.txt").write_text("We lend nothing for boats.")
    with serve() as server:
        monkeypatch.setenv("HOUSE_URL", server.url)
        monkeypatch.setenv("HOUSE_KEY", "house-key")
        assert json.loads(ask("python/retrieval:decide", folder=guide).text)["decision"] == "approve"
    assert "680" in server.requests[0].system and "boats" not in server.requests[0].system


def test_the_guides_token_refresh(guide, monkeypatch):
    (guide / "company_login.py").write_text(
        "import itertools\nserial = itertools.count()\n"
        "def new_token():\n    number = next(serial)\n    return f'token-{number}', 3600 * number"
    )
    with serve() as server:
        monkeypatch.setenv("HOUSE_URL", server.url)
        replies = ask_all("python/gateway:decide", [QUESTION] * 3, guide)
    assert {reply.outcome for reply in replies} == {StopReason.COMPLETE}
    tokens = sorted(request.headers["authorization"] for request in server.requests)
    assert tokens == ["Bearer token-0", "Bearer token-1", "Bearer token-1"]


def test_a_module_that_exits_as_it_loads_does_not_end_the_process(tmp_path):
    (tmp_path / "agent.py").write_text("import sys\nsys.exit(0)")
    with pytest.raises(ModelError, match="SystemExit"):
        ask("python/agent:decide", folder=tmp_path)


def test_two_threads_each_load_their_own_module_of_one_name(tmp_path):
    def decided(word):
        (folder := tmp_path / word).mkdir()
        (folder / "wording.py").write_text(f"WORD = {word!r}")
        source = (
            "import time\ntime.sleep(0.3)\nfrom wording import WORD\ndecide = lambda messages, case: WORD"
        )
        (folder / "model.py").write_text(source)
        return ask("python/model:decide", folder=folder).text

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(decided, ["approve", "deny"])) == ["approve", "deny"]
