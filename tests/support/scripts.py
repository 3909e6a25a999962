"""What a planted policy is given, and what it can answer besides a dict or text."""

import json
import re
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Request:
    """One question as a loopback server received it, whichever API it came through."""

    body: dict
    headers: dict  # names in lower case
    path: str
    number: int  # from 0, in order of arrival
    model: str
    system: str | None
    user: str
    schema: dict | None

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
    name: str
    arguments: dict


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
