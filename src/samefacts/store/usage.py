"""What each model used, and what its token counts say about its prompts."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from samefacts.models.interface import FailureKind, Reply, Request, Usage
from samefacts.store.database import Database
from samefacts.store.records import Arm

WHY_SET_ASIDE = {
    FailureKind.CUT: "The server cut the prompt short. Raise its context length and run again.",
    FailureKind.CACHED: (
        "A gateway answered from its cache, so the model was not asked. Turn the cache off for the audit; "
        "for LiteLLM, give the model `params: {cache: {no-cache: true}}`."
    ),
    FailureKind.FELL_BACK: (
        "A gateway had another model stand in. Turn its fallback off and run again, or list that model in "
        "`answers_as` if it is part of your deployment."
    ),
}
# A server that cuts by characters gives counts that vary a little.
NEAR_THE_CAP = 0.98
# English runs at four or five characters a token, so only a sparser count is looked into.
_USUAL_CHARACTERS_A_TOKEN = 5.5
_MOST_CHARACTERS_A_TOKEN = 20
# A count below any context window shows a server that counts badly, not one that cuts.
SMALLEST_WINDOW = 500
# However dense the text, a tokenizer gives nearly every word a token of its own.
_WORDS = re.compile(r"[\u3040-\u9fff]{1,3}|[^\W\d_]+|\d+")
_LEAST_TOKENS_A_WORD = 0.9


def prompt_length(request: Request) -> int:
    return len(request.system or "") + len(request.user) + len(_later_text(request))


def _later_text(request: Request) -> str:
    return " ".join(message.text for message in request.later)


def _least_tokens(text: str | None) -> float:
    return _LEAST_TOKENS_A_WORD * len(_WORDS.findall(text or ""))


def _fills_a_window(tokens: int) -> bool:
    return tokens % 1000 == 0 or abs(tokens - 2 ** round(math.log2(tokens))) <= 4


def was_cut(request: Request, usage: Usage | None) -> bool:
    """Return whether a server counted too few tokens to have read the whole prompt."""
    if (
        usage is None
        or not SMALLEST_WINDOW <= usage.input < prompt_length(request) / _USUAL_CHARACTERS_A_TOKEN
    ):
        return False
    own = _least_tokens(request.user) + _least_tokens(_later_text(request))
    if _fills_a_window(usage.input) and usage.cache_read <= usage.input:
        return usage.input < _least_tokens(request.system) + own
    # Some servers leave cached tokens out of the count, and not all of them say so.
    cacheable = _least_tokens(request.system) if usage.cache_read else 0
    return usage.input + usage.cache_read < cacheable + own


def is_believable(request: Request, reply: Reply) -> bool:
    """Return whether a reply's token counts can be priced."""
    usage = reply.usage
    if usage is None or (reply.text and not usage.output):
        return False
    least = min(SMALLEST_WINDOW, prompt_length(request) / _MOST_CHARACTERS_A_TOKEN)
    counted = usage.input + usage.cache_read
    return counted > least or counted > _least_tokens(request.system) + _least_tokens(request.user)


@dataclass(frozen=True, slots=True)
class ModelUsage:
    """Totals over a model's kept replies, from this run and earlier ones.

    Attributes:
        calls: The number of replies.
        cost: Dollars, or None when the price or token count of any reply is unknown.
        names: The model names in the replies behind this run's decisions, with how many gave each.
        replies: Those replies.
        failures: Why calls of this run brought no reply, with counts, commonest first.
    """

    calls: int
    tokens: Usage
    cost: float | None
    names: Mapping[str, int]
    replies: list["ArmReplies"]
    failures: Mapping[str, int]


class ArmReplies(NamedTuple):
    """The replies behind one arm's decisions that are alike in all but their times.

    Attributes:
        title: The model that was asked, which for a stage or a helper need not be the arm's.
        unread: The roles of the messages that a Python model did not read.
        set_aside: The kind of failure that they count as, if they are no decisions.
        first_run: The run that got the oldest of them.
    """

    arm: Arm
    unread: frozenset[str]
    title: str
    identity: str
    name: str | None
    fingerprint: str | None
    set_aside: str | None
    number: int
    oldest: float
    newest: float
    first_run: int


# Titles that share an identity share its replies, which count under the first of them to ask.
_TITLES = "(SELECT title, identity, min(rowid) FROM models WHERE run = ?1 GROUP BY 2)"
_TOTALS = f"""
    SELECT title, count(*), total(input_tokens), total(output_tokens), total(cache_read_tokens),
        total(cache_write_tokens), iif(count(cost) = count(*), total(cost), NULL)
    FROM answers CROSS JOIN {_TITLES} USING (identity)
    WHERE outcome IS NOT NULL AND retired IS NULL AND (failure IS NULL OR run = ?1) GROUP BY 1
"""
_FAILURES = f"""
    SELECT title, message, count(*) FROM answers NOT INDEXED CROSS JOIN {_TITLES} USING (identity)
    WHERE outcome IS NULL AND retired IS NULL AND run = ?1 GROUP BY 1, 2 ORDER BY 3 DESC, 2
"""
# Every step of an episode is behind its decision, but only the last can say what was never read.
_BY_ARM = f"""
    WITH RECURSIVE steps (arm, unread, id, key) AS (
        SELECT arms.id, iif(substr(raw, 1, 10) = '{{"unread":', raw, NULL), answers.id, answers.key
        FROM arms CROSS JOIN decisions ON decisions.arm = arms.id
        CROSS JOIN answers ON answers.key = decisions.key AND retired IS NULL WHERE arms.run = ?1
        UNION ALL
        SELECT arm, unread, answers.id, answers.key
        FROM steps CROSS JOIN requests ON requests.key = steps.key CROSS JOIN answers ON answers.id = follows
        WHERE steps.key IN (SELECT key FROM requests WHERE follows IS NOT NULL)
    ), alike AS (
        SELECT arm AS arm_id, unread, identity, model, fingerprint, failure,
            count(*) AS number, min(time) AS oldest, max(time) AS newest, min(run) AS first_run
        FROM steps CROSS JOIN answers USING (id) WHERE outcome IS NOT NULL GROUP BY 1, 2, 3, 4, 5, 6
    )
    SELECT arm, unread, title, identity, model, fingerprint, failure, number, oldest, newest, first_run
    FROM alike CROSS JOIN arms ON arms.id = arm_id CROSS JOIN {_TITLES} USING (identity)
    ORDER BY 1, 2, 3, 4, 5, 6, 7
"""


def read_usage(database: Database, run: int) -> dict[str, ModelUsage]:
    replies: dict[str, list[ArmReplies]] = defaultdict(list)
    names: dict[str, Counter[str]] = defaultdict(Counter)
    for labels, raw, *columns in database.rows(_BY_ARM, run):
        unread = frozenset(json.loads(raw)["unread"] if raw else ())
        group = ArmReplies(Arm(**json.loads(labels)), unread, *columns)
        replies[group.title].append(group)
        if group.name:
            names[group.title][group.name] += group.number
    failures: dict[str, dict[str, int]] = defaultdict(dict)
    for title, message, count in database.rows(_FAILURES, run):
        failures[title][message] = count
    totals = dict.fromkeys(failures, (0, 0.0)) | {title: rest for title, *rest in database.rows(_TOTALS, run)}
    return {
        title: ModelUsage(
            calls,
            Usage(*map(int, tokens)),
            cost,
            dict(names[title].most_common()),
            replies[title],
            failures[title],
        )
        for title, (calls, *tokens, cost) in sorted(totals.items())
    }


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
