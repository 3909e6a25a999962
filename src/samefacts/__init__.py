"""Audit a language model before it decides loans, claims, trades or hires."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from samefacts.errors import InputError, ModelError, SamefactsError, StoreError

if TYPE_CHECKING:
    from samefacts.api.diffing import diff
    from samefacts.api.exporting import export
    from samefacts.api.planning import plan
    from samefacts.api.reporting import rebuild
    from samefacts.api.result import Result
    from samefacts.api.reviewing import review
    from samefacts.api.running import fix, run
    from samefacts.api.verifying import verify
    from samefacts.audit.schema.audit import Audit
    from samefacts.results.plan import Plan

# Imported on first use, so that `samefacts --help` loads no heavy library.
_HOMES = {
    "Audit": "audit.schema.audit",
    "Plan": "results.plan",
    "Result": "api.result",
    "diff": "api.diffing",
    "export": "api.exporting",
    "fix": "api.running",
    "plan": "api.planning",
    "rebuild": "api.reporting",
    "review": "api.reviewing",
    "run": "api.running",
    "verify": "api.verifying",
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
    "export",
    "fix",
    "plan",
    "rebuild",
    "review",
    "run",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'samefacts' has no attribute {name!r}")
    return getattr(import_module(f"samefacts.{_HOMES[name]}"), name)
