"""Audit a language model before it decides loans, claims, trades or hires."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from samefacts.errors import InputError, ModelError, SamefactsError, StoreError

if TYPE_CHECKING:
    from samefacts.audit.schema import Audit
    from samefacts.results.plan import Plan
    from samefacts.workflows.diffing import diff
    from samefacts.workflows.exporting import export
    from samefacts.workflows.fixing import fix
    from samefacts.workflows.planning import plan
    from samefacts.workflows.reporting import rebuild
    from samefacts.workflows.result import Result
    from samefacts.workflows.reviewing import review
    from samefacts.workflows.running import run
    from samefacts.workflows.verifying import verify

# Imported on first use, so that `samefacts --help` loads no heavy library.
_HOMES = {
    "Audit": "audit.schema",
    "Plan": "results.plan",
    "Result": "workflows.result",
    "diff": "workflows.diffing",
    "export": "workflows.exporting",
    "fix": "workflows.fixing",
    "plan": "workflows.planning",
    "rebuild": "workflows.reporting",
    "review": "workflows.reviewing",
    "run": "workflows.running",
    "verify": "workflows.verifying",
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
