"""One entry of an audit's `models`: where a model is and how to call it."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal, TypeGuard

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator
from pydantic.json_schema import SkipJsonSchema

from samefacts.models.providers import takes_temperature


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class FromEnvironment(_Settings):
    env: str
    """The environment variable that holds the secret."""


class Price(_Settings):
    """Dollars a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


@dataclass(frozen=True)
class Abilities:
    """What a kind of model can do. Code outside `models` asks this, and never for a provider's name.

    Attributes:
        hosted: It is reached over HTTP, so it may cache prompts, cut them, or take batch jobs.
        sees_whole_case: It is the user's own code, and gets every value of a case beside the prompt.
        changes_unseen: Nothing in it or its replies shows a change, so only a `version` keeps its replies.
        loads_weights: It runs from weights on this machine, and pays for each token that it writes.
        probabilities: It gives each decision's probability at the deployed temperature.
        temperature: It can be asked at another temperature.
        tools: It asks for tool calls, which the engine answers step by step.
        own_loop: It is handed a toolbox, and makes all its calls within one request.
        takes_body: It is sent the JSON in its `body` in place of a prompt, and replies in its own form.
    """

    hosted: bool = False
    sees_whole_case: bool = False
    changes_unseen: bool = False
    loads_weights: bool = False
    probabilities: bool = False
    temperature: bool = False
    tools: bool = False
    own_loop: bool = False
    takes_body: bool = False


_HOSTED = {warm: Abilities(hosted=True, temperature=warm, tools=True) for warm in (False, True)}
_ABILITIES = {
    "recorded": Abilities(),
    "http": Abilities(changes_unseen=True, takes_body=True),
    "python": Abilities(sees_whole_case=True, changes_unseen=True, own_loop=True),
    "local": Abilities(loads_weights=True, probabilities=True, temperature=True, tools=True),
}


def is_estimator(value: object) -> TypeGuard[Any]:
    return hasattr(value, "predict") and hasattr(value, "get_params") and not callable(value)


class ModelSettings(_Settings):
    model: str
    """`provider/name`, such as `anthropic/claude-haiku-4-5`."""
    label: str | None = None
    """The name shown in results."""
    api: Literal["chat", "responses"] | None = None
    """Which of OpenAI's APIs to call. Default: Chat Completions."""
    base_url: str | None = None
    """The address of a gateway or your own server."""
    url: str | None = None
    """The address of an `http/` service."""
    body: dict[str, Any] | list[Any] | None = None
    """The JSON posted to it. Each text is a template over the case, `system` and `prompt`."""
    api_key_env: str | None = None
    """The environment variable that holds the key."""
    headers: dict[str, str | FromEnvironment] = {}
    proxy: str | None = None
    ca_bundle: str | None = None
    """A PEM file with a private certificate authority."""
    version: str | None = None
    """Change it to have the model asked afresh. Your own code needs one to keep replies between audits."""
    answers_as: list[str] = []
    """The names that its replies may give, where `*` stands for anything. Default: any one name."""
    classes: dict[str | bool | int | float, str | bool] = {}
    """For a scikit-learn classifier: the decision that each of its classes stands for."""
    price: Price | None = None
    params: dict[str, Any] = {}
    """Sent to the provider as given."""
    structured_output: Literal["schema", "json", "none"] = "schema"
    """What the server is asked to enforce: the reply's schema, any JSON object, or nothing."""
    concurrency: PositiveInt | None = None
    """The most requests in flight."""
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
    timeout: PositiveFloat = 120
    """Seconds to wait for one reply."""
    retries: int = Field(default=6, ge=0)
    function: SkipJsonSchema[Callable[..., Any] | None] = Field(default=None, exclude=True)
    """From Python only: the function behind a `python/` model."""

    @model_validator(mode="before")
    @classmethod
    def _from_name_or_function(cls, given: Any) -> Any:
        if isinstance(given, str) or callable(given) or is_estimator(given):
            given = {"model": given}
        if isinstance(given, dict) and is_estimator(estimator := given.get("model")):
            return {**given, "model": f"python/{type(estimator).__name__}", "function": estimator.predict}
        if isinstance(given, dict) and callable(function := given.get("model")):
            name = getattr(function, "__qualname__", type(function).__qualname__)
            return {**given, "model": f"python/{function.__module__}:{name}", "function": function}
        return given

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def abilities(self) -> Abilities:
        return (
            _ABILITIES.get(self.provider) or _HOSTED[takes_temperature(self.model, self.params, self.headers)]
        )

    @property
    def estimator(self) -> Any:
        """The scikit-learn estimator that was handed over from Python, if it is one."""
        owner = getattr(self.function, "__self__", None)
        return owner if is_estimator(owner) and self.function == owner.predict else None

    @property
    def is_recorded(self) -> bool:
        """Whether its decisions are read from a table, so that it is never called."""
        return self.provider == "recorded"

    def may_answer_as(self, name: str) -> bool:
        return any(name == pattern or fnmatchcase(name, pattern) for pattern in self.answers_as)

    def shares_provider(self, other: "ModelSettings") -> bool:
        return self.provider == other.provider

    @property
    def name(self) -> str:
        """The model's name without its provider."""
        return self.model.partition("/")[2]

    @property
    def title(self) -> str:
        """The label, else the name as written."""
        return self.label or self.model
