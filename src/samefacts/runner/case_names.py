"""The names of a stored run's cases."""

from typing import Any

from samefacts.audit.case_names import TableNames, as_written
from samefacts.audit.deployment import Deployment
from samefacts.runner.run import Run

NAMES_NOTE = "case names"


def names_note(deployment: Deployment) -> dict[str, Any]:
    """Return what a run stores so that its cases can be named without their file."""
    return as_written(deployment.audit, deployment.cases, deployment.origin)


class CaseNames(TableNames):
    def __init__(self, run: Run, *, identifies: bool) -> None:
        super().__init__(run.audit, run.cases, run.note(NAMES_NOTE), identifies=identifies)
