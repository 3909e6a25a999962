"""Filling a bundle's evidence store from the whole audit's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from samefacts.comparisons.cells import lay_out, name_of
from samefacts.comparisons.judging import judge_family
from samefacts.comparisons.marks import Marker
from samefacts.comparisons.rewriting import saved_draws
from samefacts.errors import SamefactsError
from samefacts.models.interface import Request
from samefacts.models.registry import without_secrets
from samefacts.models.settings import ModelSettings
from samefacts.results.cells import CellName, CellRecord
from samefacts.results.sharing import BundleCounts, Manifest
from samefacts.runner.requests import Requests
from samefacts.runner.run import Run
from samefacts.runner.session import Answer
from samefacts.store.keys import Keys
from samefacts.store.records import Arm
from samefacts.store.store import Store
from samefacts.store.usage import prompt_length

# The rest of a model's identity, its address and headers, is the sender's own business.
_SHARED_IDENTITY = ("provider", "model", "version", "params", "structured_output")


@dataclass(frozen=True)
class Packing:
    """Copies into a bundle's store each reply that its audit asks for, after checking that it fits.

    Attributes:
        origins: The row of each of the bundle's cases in the whole audit.
    """

    store: Store
    whole: Run
    origins: Sequence[int]

    def answer(self, model: ModelSettings, arm: Arm, case: int, request: Request) -> Answer | None:
        origin = self.origins[case]
        if origin not in self.whole.arm(arm) or not (exchange := self.whole.transcript(arm, origin).exchange):
            return None
        sent = exchange.request
        if (sent.system, sent.user, sent.schema) != (request.system, request.user, request.schema):
            raise SamefactsError(
                f"A bundle would not send the audit's own prompt for case {origin}. "
                "Check the run with `samefacts verify`, and export it with the version that ran it."
            )
        keys = Keys({name: value for name, value in exchange.identity.items() if name in _SHARED_IDENTITY})
        key = keys.of(request)
        reply = exchange.reply and replace(exchange.reply, key=key)
        failure = exchange.failure and replace(exchange.failure, key=key)
        if failure and not reply:  # an error names the address that it came from
            failure = replace(failure, message="The call failed.")
        if self.store.exchanges.find(key)[1] is None:
            self.store.exchanges.add_model(self.store.run, model.title, keys)
            self.store.exchanges.add_request(key, keys, request)
            self.store.exchanges.add_answer(
                key,
                run=self.store.run,
                identity=keys.identity,
                reply=reply,
                failure=failure,
                seconds=exchange.seconds,
                cost=None,
                prompt_length=prompt_length(request),
                at=datetime.fromisoformat(exchange.time).timestamp(),
            )
        return failure or reply


def describe(whole: Run, record: CellRecord, cells: Sequence[CellRecord]) -> Manifest:
    """Say what the whole audit found in one of its cells."""
    model = next(model for model in whole.audit.models if model.title == record.model)
    local = Requests(whole.deployment, ModelSettings(model="local/any")).frame(record.arms.base).form
    asked = (
        whole.transcript(arm, case) for arm in (record.arms.base, record.arms.twin) for case in record.cases
    )
    times = [each.exchange.time for each in asked if each.exchange]
    return Manifest(
        cell=CellName(**name_of(record)),
        plan=whole.plan_hash,
        asked=(min(times), max(times)) if times else None,
        params=without_secrets(model).get("params", {}),
        local_parts=[*(["reasoning"] if local.reasoning else []), *local.fields],
        cases_used=len(record.cases),
        counts=BundleCounts.of(record),
        verdict=record.verdict,
        p=record.p,
        family=sum((cell.intervention is None) == (record.intervention is None) for cell in cells),
    )


def recount(bundle: Run, manifest: Manifest) -> BundleCounts | None:
    """Count the bundle's cell over the cases that the whole audit used. None if it has no such cell."""
    for cell in lay_out(bundle.deployment, saved_draws(bundle)):
        if name_of(cell) == name_of(manifest.cell):
            used = replace(cell, draw=replace(cell.draw, cases=cell.draw.cases[: manifest.cases_used]))
            record = judge_family(bundle, Marker(bundle), [used], sequential=False)[used]
            return BundleCounts.of(record)
    return None
