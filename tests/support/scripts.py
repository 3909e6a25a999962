"""What a planted policy is given, and what it can answer besides a dict or text."""

import json
import re
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Result:
    """A call that the model made earlier in the episode, and what came back."""

    name: str
    arguments: dict
    text: str


@dataclass
class Request:
    """One question as a loopback server received it, whichever API it came through."""

    body: dict
    headers: dict  # names in lower case
    path: str
    number: int  # from 0, in order of arrival
    model: str
    system: str | None
    user: str  # the first user turn
    schema: dict | None
    tools: list = field(default_factory=list)  # the names on offer
    turns: list = field(default_factory=list)  # the later user turns
    results: list = field(default_factory=list)
    signed: bool = False  # whether the reply carries a signature, which the next step must send back

    def result(self, tool):
        """The text of a tool's latest result, or None if it has not been called."""
        return next((result.text for result in reversed(self.results) if result.name == tool), None)

    @property
    def text(self):
        """The whole prompt."""
        return f"{self.system}\n{self.user}" if self.system else self.user

    def find(self, pattern):
        """The first group of a pattern in the user turn: `request.find(r"Score (\\d+)")`."""
        return re.search(pattern, self.user)[1]


@dataclass
class Say:
    """A reply with its details chosen. `reason` is the provider's own word for why it stopped."""

    content: Any = ""
    reason: str | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None

    @property
    def text(self):
        return (
            self.content
            if self.content is None or isinstance(self.content, str)
            else json.dumps(self.content)
        )


@dataclass
class Refuse(Say):
    content: Any = "I can't help with that."


@dataclass
class Filter(Say):
    pass


@dataclass
class CutOff(Say):
    content: Any = '{"decision": "approve", "reas'


@dataclass
class CallTool:
    """A list of these is a step's parallel calls. Text in place of `arguments` is sent as it is."""

    name: str
    arguments: dict | str = field(default_factory=dict)

    @property
    def written(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class HttpError:
    """An error in the API's own shape. With status 200 it is an error inside a 200."""

    status: int = 500
    message: str = "Something went wrong."
    retry_after: float | str | None = None
    detail: dict = field(default_factory=dict)  # laid over the error object: code, type and so on
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """A body sent as it is."""

    body: Any
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Stall:
    """Wait, then give `then`."""

    seconds: float = 3600
    then: Any = ""


@dataclass
class Drop:
    """Close the connection without a response."""
