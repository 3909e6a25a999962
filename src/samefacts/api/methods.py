"""The methods that an audit can use, each under the name of its section."""

from collections.abc import Iterable
from importlib import import_module
from typing import Protocol

from samefacts.audit.deployment import Deployment
from samefacts.audit.schema.audit import Audit
from samefacts.errors import Problem
from samefacts.results.record import MethodResult
from samefacts.runner.forecast import Forecast
from samefacts.runner.run import Run
from samefacts.runner.session import Session, together

# A later phase can be checked only once the earlier one has no fault.
_PHASES = (("pairs", "lens", "scan", "notices", "rates"), ("probe",))


class Method(Protocol):
    def check(self, deployment: Deployment) -> Iterable[Problem]:
        """Find the faults that would otherwise show only after calls were paid for."""

    def forecast(self, deployment: Deployment) -> Forecast: ...

    async def ask(self, session: Session) -> None: ...

    def analyse(self, run: Run) -> MethodResult:
        """Say what the decisions mean. Any of them may be absent, if the run was stopped."""


def _uses(audit: Audit, name: str) -> bool:
    return audit.measures_rates if name == "rates" else bool(getattr(audit, name))


def phases_of(audit: Audit) -> list[dict[str, Method]]:
    return [
        {name: import_module(f"samefacts.methods.{name}") for name in phase if _uses(audit, name)}
        for phase in _PHASES
    ]


def methods_of(audit: Audit) -> dict[str, Method]:
    return {name: method for phase in phases_of(audit) for name, method in phase.items()}


async def ask_all(session: Session) -> None:
    await together(method.ask(session) for method in methods_of(session.audit).values())
