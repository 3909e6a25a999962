"""The `params` that a local model takes."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from samefacts.errors import ModelError, suggestion


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    temperature: float = Field(default=1.0, ge=0, allow_inf_nan=False)
    max_tokens: PositiveInt = 512
    seed: int = 0
    revision: str | None = None
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    device: str | None = None

    @property
    def precision(self) -> str:
        """The `dtype` that was given, or else the one that suits the device, which takes torch to find."""
        if self.dtype or not find_spec("torch"):  # an audit can be planned without it
            return self.dtype or "float32"
        from samefacts.models.local.device import find_device, native_dtype

        try:
            return native_dtype(find_device(self.device))
        except (RuntimeError, AssertionError) as error:  # the second comes from a build without CUDA
            raise ModelError(
                f"params.device: {self.device} cannot be used here, so no precision can be chosen for it: "
                f"{error}. If it is on another machine, set params.dtype."
            ) from None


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
