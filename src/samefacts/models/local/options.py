"""The `params` that a local model takes."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from samefacts.errors import ModelError, suggestion


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    temperature: float = Field(default=1.0, ge=0, allow_inf_nan=False)
    max_tokens: PositiveInt = 512
    seed: int = 0
    revision: str | None = None
    # In bfloat16 a probability can move by 0.03, as much as the effects that an audit looks for.
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    device: str | None = None


def read_options(model: str, params: Mapping[str, Any]) -> Options:
    """Check a local model's `params`.

    Raises:
        ModelError: A parameter is unknown or its value is out of range.
    """
    try:
        return Options.model_validate(dict(params))
    except ValidationError as error:
        faults = [
            f"params.{fault['loc'][0]}: a local model has no such parameter. "
            + suggestion(fault["loc"][0], Options.model_fields)
            if fault["type"] == "extra_forbidden"
            else f"params.{fault['loc'][0]}: {fault['msg']}."
            for fault in error.errors()
        ]
        raise ModelError(f"{model}: {' '.join(faults)}") from None
