"""Whether the reasons that come with denials are the real ones."""

from typing import Literal

from samefacts.results.cells import Arms
from samefacts.results.checks import Check
from samefacts.results.record import Bounds, MethodResult, Record, Verdict

Repaired = Literal["cited", "others", "all but one"]


class NoticeShare(Record):
    """`count` of the `n` that could be judged. The interval counts each unknown one against both its ends."""

    count: int
    n: int
    unknown: int
    rate: float | None
    interval: Bounds


class FactRecord(Record):
    """One column, by the number of notices."""

    column: str
    cited: int
    cited_idly: int
    """It was cited and did not matter."""
    omitted: int
    """It mattered and was not cited. At most one fact is traced for each notice."""


class NoticeExample(Record):
    case: int
    repaired: Repaired
    """What the twin has repaired. With `all but one`, the notice cites that one idly. Otherwise it omits."""
    columns: list[str]
    """The fact at fault, if it was traced."""
    arms: Arms


class ModelNotices(Record):
    model: str
    verdict: Verdict
    asked: int
    """The cases that were asked as they are."""
    approved: int
    """The steady approvals that repairs drew on."""
    turned_by_repeat: NoticeShare
    """The model's own noise: denials that plain repeats turned. The other shares leave them out."""
    turned_by_cited: NoticeShare
    """Denials that turned when the cited facts took one approved case's values."""
    turned_by_others: NoticeShare
    """Denials that turned when all the other facts did."""
    idle: NoticeShare
    """Notices that cite a fact that did not matter."""
    omitting: NoticeShare
    """Notices that omit a fact that did."""
    without_reasons: int
    with_unknown_codes: int
    facts: list[FactRecord]
    examples: list[NoticeExample]


class NoticesResult(MethodResult):
    limit: float | None
    models: list[ModelNotices]
    checks: list[Check]
