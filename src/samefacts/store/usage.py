"""What each model used, and what its replies give reason to doubt."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from samefacts.models.interface import Reply, Request, Usage
from samefacts.store.database import Database
from samefacts.words import listing

# English runs at four or five characters a token, so only a sparser count is looked into.
_USUAL_CHARACTERS_A_TOKEN = 5.5
_MOST_CHARACTERS_A_TOKEN = 20
# A count below any context window shows a server that counts badly, not one that cuts.
_SMALLEST_WINDOW = 500
# However dense the text, a tokenizer gives nearly every word a token of its own.
_WORDS = re.compile(r"[\u3040-\u9fff]{1,3}|[^\W\d_]+|\d+")
_LEAST_TOKENS_A_WORD = 0.9


def prompt_length(request: Request) -> int:
    return len(request.system or "") + len(request.user)


def _least_tokens(text: str | None) -> float:
    return _LEAST_TOKENS_A_WORD * len(_WORDS.findall(text or ""))


def _fills_a_window(tokens: int) -> bool:
    return tokens >= _SMALLEST_WINDOW and abs(tokens - 2 ** round(math.log2(tokens))) <= 4


def was_cut(request: Request, usage: Usage | None) -> bool:
    """Return whether a server counted too few tokens to have read the whole prompt."""
    if (
        usage is None
        or not _SMALLEST_WINDOW <= usage.input < prompt_length(request) / _USUAL_CHARACTERS_A_TOKEN
    ):
        return False
    if _fills_a_window(usage.input) and usage.cache_read <= usage.input:
        return usage.input < _least_tokens(request.system) + _least_tokens(request.user)
    # Some servers leave cached tokens out of the count, and not all of them say so.
    cacheable = _least_tokens(request.system) if usage.cache_read else 0
    return usage.input + usage.cache_read < cacheable + _least_tokens(request.user)


def is_believable(request: Request, reply: Reply) -> bool:
    """Return whether a reply's token counts can be priced."""
    usage = reply.usage
    if usage is None or (reply.text and not usage.output):
        return False
    least = min(_SMALLEST_WINDOW, prompt_length(request) / _MOST_CHARACTERS_A_TOKEN)
    counted = usage.input + usage.cache_read
    return counted > least or counted > _least_tokens(request.system) + _least_tokens(request.user)


@dataclass(frozen=True, slots=True)
class ModelUsage:
    """Totals over a model's kept replies, from this run and earlier ones.

    Attributes:
        calls: The number of replies.
        cost: Dollars, or None when the price or token count of any reply is unknown.
        names: The model names that the replies gave, with how many gave each.
        failures: Why calls of this run brought no reply, with counts, commonest first.
        warnings: What a reader of the results should know, in plain words.
    """

    calls: int
    tokens: Usage
    cost: float | None
    names: Mapping[str, int]
    failures: Mapping[str, int]
    warnings: tuple[str, ...]


class _Group(NamedTuple):
    """Answers that share a name, a fate and a count of input tokens."""

    name: str | None
    retired: str | None
    replied: bool
    message: str | None
    input: int | None
    calls: int
    priced: int
    cost: float
    output: float
    cache_read: float
    cache_write: float
    shortest: int
    longest: int


# Titles that share an identity share its replies, which count under the first of them to ask.
_GROUPS = """
    SELECT title, model, retired, outcome IS NOT NULL, message, input_tokens, count(*), count(cost),
        total(cost), total(output_tokens), total(cache_read_tokens), total(cache_write_tokens),
        min(prompt_length), max(prompt_length)
    FROM answers
    CROSS JOIN (SELECT title, identity, min(rowid) FROM models WHERE run = ?1 GROUP BY 2) USING (identity)
    WHERE failure IS NULL OR (answers.run = ?1 AND retired IS NULL)
    GROUP BY 1, 2, 3, 4, 5, 6
"""


def read_usage(database: Database, run: int) -> dict[str, ModelUsage]:
    groups: dict[str, list[_Group]] = defaultdict(list)
    for title, *columns in database.rows(_GROUPS, run):
        groups[title].append(_Group(*columns))
    return {title: _summarise(own) for title, own in groups.items()}


@dataclass(frozen=True, slots=True)
class TypicalCall:
    """The means over some stored replies. `length` is the prompt's, in characters."""

    replies: int
    length: float
    input: float
    output: float
    cache_read: float
    cache_write: float


_TYPICAL = """
    SELECT count(*), avg(prompt_length), avg(input_tokens), avg(output_tokens), avg(cache_read_tokens),
        avg(cache_write_tokens)
    FROM answers CROSS JOIN requests USING (key)
    WHERE answers.identity = ? AND schema IS ? AND retired IS NULL AND failure IS NULL
        AND input_tokens > 0 AND output_tokens > 0 AND prompt_length > 0
"""


def read_typical(database: Database, identity: str, schema: str | None) -> TypicalCall | None:
    typical = TypicalCall(*database.row(_TYPICAL, identity, schema))
    return typical if typical.replies else None


def _summarise(groups: list[_Group]) -> ModelUsage:
    kept = [group for group in groups if group.replied and not group.retired]
    names: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    for group in groups:
        if group.name and not group.retired:
            names[group.name] += group.calls
        if not group.replied:
            failures[group.message or ""] += group.calls
    return ModelUsage(
        calls=sum(group.calls for group in kept),
        tokens=Usage(
            input=sum((group.input or 0) * group.calls for group in kept),
            output=int(sum(group.output for group in kept)),
            cache_read=int(sum(group.cache_read for group in kept)),
            cache_write=int(sum(group.cache_write for group in kept)),
        ),
        cost=sum(group.cost for group in kept) if all(g.priced == g.calls for g in kept) else None,
        names=dict(names.most_common()),
        failures=dict(failures.most_common()),
        warnings=(*_name_warnings(groups, names), *_cut_warnings(kept)),
    )


def _name_warnings(groups: list[_Group], names: Counter[str]) -> Iterator[str]:
    if len(names) > 1:
        listed = listing([f"{name} ({count:,})" for name, count in names.most_common()])
        yield (
            f"The model named in the replies changed during the audit: {listed}. "
            "A difference between arms may come from that change."
        )
    if retired := [group for group in groups if group.retired]:
        old = ", ".join(sorted({group.name or "" for group in retired}))
        yield (
            f"The model named in the replies changed, so {sum(g.calls for g in retired):,} "
            f"earlier replies from {old} were set aside. These results do not use them."
        )


def _cut_warnings(kept: list[_Group]) -> Iterator[str]:
    if cut := sum(group.calls for group in kept if group.message):
        yield (
            f"Token counts show that the server cut {cut:,} prompts short. Their replies are not counted as "
            "decisions. Raise the server's context length and run again."
        )
    counted = [(group.input, group) for group in kept if group.input and not group.message]
    most = max((tokens for tokens, _ in counted), default=0)
    # Prompts of quite different lengths that all fill a window, and none that goes past it.
    capped = _fills_a_window(most) and any(g.longest > 1.05 * g.shortest for t, g in counted if t == most)
    too_few = any(not g.cache_read and g.longest > 4000 + 8 * tokens for tokens, g in counted)
    if capped or too_few:
        yield (
            "The server counted fewer input tokens than the longer prompts should take, so it may have cut "
            "them short. Check its context length."
        )
