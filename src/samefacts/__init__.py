"""Audit a language model before it decides loans, claims, trades or hires."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from samefacts.errors import InputError, ModelError, SamefactsError, StoreError

if TYPE_CHECKING:
    from samefacts.audit.schema import Audit
    from samefacts.results.plan import Plan
    from samefacts.workflows.diffing import diff
    from samefacts.workflows.planning import plan
    from samefacts.workflows.reporting import rebuild
    from samefacts.workflows.result import Result
    from samefacts.workflows.running import run

# Imported on first use, so that `samefacts --help` loads no heavy library.
_HOMES = {
    "Audit": "audit.schema",
    "Plan": "results.plan",
    "Result": "workflows.result",
    "diff": "workflows.diffing",
    "plan": "workflows.planning",
    "rebuild": "workflows.reporting",
    "run": "workflows.running",
}

__all__ = [
    "Audit",
    "InputError",
    "ModelError",
    "Plan",
    "Result",
    "SamefactsError",
    "StoreError",
    "diff",
    "plan",
    "rebuild",
    "run",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'samefacts' has no attribute {name!r}")
    return getattr(import_module(f"samefacts.{_HOMES[name]}"), name)
