"""Filling a bundle's evidence store from the whole audit's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from samefacts.audit.schema.audit import PlaceboColumn
from samefacts.comparisons.cells import name_of
from samefacts.comparisons.comparison import Comparison
from samefacts.comparisons.judging import Judged
from samefacts.errors import SamefactsError
from samefacts.models.interface import Message, Request
from samefacts.models.registry import without_secrets
from samefacts.models.settings import ModelSettings
from samefacts.results.cells import Arms, CellName
from samefacts.results.sharing import BundleGroup, Manifest
from samefacts.runner.case_names import CaseNames
from samefacts.runner.requests import Requests
from samefacts.runner.run import Run
from samefacts.runner.session import Answer
from samefacts.runner.transcripts import StoredSteps
from samefacts.sharing.grounds import Grounds, as_list, askings_read, counts_on, recount
from samefacts.stats.comparison import GroupFinding
from samefacts.store.keys import Keys
from samefacts.store.records import Arm
from samefacts.store.store import Store
from samefacts.store.usage import prompt_length

# The rest of a model's identity, its address and headers, is the sender's own business.
_SHARED_IDENTITY = ("provider", "model", "api", "version", "params", "structured_output")
_SENT = ("system", "user", "schema", "tools", "later")


@dataclass(frozen=True)
class Packing:
    """Copies into a bundle's store each reply that its audit asks for, after checking that it fits.

    Attributes:
        origins: The row of each of the bundle's cases in the whole audit.
        arms: The cell's arms there. Its base may have a surface's labels, which a bundle's has not.
    """

    store: Store
    whole: Run
    origins: Sequence[int]
    arms: Arms

    @cached_property
    def _steps(self) -> StoredSteps:
        return StoredSteps(self.whole)

    def _in_whole(self, arm: Arm, case: int) -> tuple[Arm, int]:
        if not arm.surface:
            arm = replace(arm, surface=self.arms.base.surface, level=self.arms.base.level)
        return arm, self.origins[case]

    def recall(self, arm: Arm, case: int) -> Sequence[Message]:
        return self._steps.messages(*self._in_whole(arm, case))

    def answer(self, model: ModelSettings, arm: Arm, case: int, request: Request) -> Answer | None:
        arm, origin = self._in_whole(arm, case)
        if not (exchange := self._steps.find(arm, origin, request)):
            return None
        if any(getattr(exchange.request, part) != getattr(request, part) for part in _SENT):
            named = CaseNames(self.whole, identifies=True).one(origin)
            raise SamefactsError(
                f"A bundle would not send the audit's own prompt for the {named}. "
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


def named_groups(judged: Judged) -> list[GroupFinding]:
    """Return the groups that decide a cell's verdict. A bundle says nothing of the others."""
    deciding = (group for group in judged.finding.groups if group.verdict == "violation" or group.blocks)
    return [group for group in deciding if len(group.sample)]


def grounds_of(
    whole: Run, comparisons: Sequence[Comparison], groups: Sequence[GroupFinding], origins: Sequence[int]
) -> Grounds:
    rows, placebo = {origin: row for row, origin in enumerate(origins)}, whole.audit.placebo
    cells = [as_list(askings_read(comparison), rows) for comparison in comparisons]
    values: dict[int, dict[int, object]] = {}
    if isinstance(placebo, PlaceboColumn):
        for case, number in sorted({asking for listed in cells for asking in listed if asking[1]}):
            shown = whole.deployment.values(origins[case], Arm("pairs", "", asking=number))
            values.setdefault(number, {})[case] = shown[placebo.column]
    listed = [as_list(group.sample.askings, rows) for group in groups]
    return Grounds(cells=cells, groups=listed, placebo_values=values)


def describe(whole: Run, judged: Judged) -> Manifest:
    """Say what the whole audit found in one of its cells."""
    record, comparison, finding = judged.record, judged.comparison, judged.finding
    model = next(model for model in whole.audit.models if model.title == record.model)
    local = Requests(whole.deployment, ModelSettings(model="local/any")).frame(record.arms.base).form
    asked = (
        whole.transcript(arm, case) for arm in (record.arms.base, record.arms.twin) for case in record.cases
    )
    times = [each.exchange.time for each in asked if each.exchange]
    groups, known = named_groups(judged), comparison.groups
    stated = Manifest(
        cell=CellName(**name_of(record)),
        plan=whole.plan_hash,
        asked=(min(times), max(times)) if times else None,
        params=without_secrets(model).get("params", {}),
        local_parts=[*(["reasoning"] if local.reasoning else []), *local.fields],
        cases_used=len(record.cases),
        counts=counts_on(comparison, record.cases),
        pairs=len(finding.sample),
        groups=[BundleGroup(where=known.where(each.group), verdict=each.verdict) for each in groups if known],
        family=finding.design.family,
        **record.model_dump(include={"verdict", "p", "extent", "outcome"}),
    )
    return recount(comparison, stated, askings_read(comparison), (each.sample.askings for each in groups))
