"""Finding a server that cuts long prompts to a fixed length, by sending it a longer one."""

from dataclasses import replace

from samefacts.engine.engine import Engine
from samefacts.models.interface import Request
from samefacts.models.settings import ModelSettings
from samefacts.store.exchanges import UsedReply
from samefacts.store.usage import NEAR_THE_CAP, SMALLEST_WINDOW

_PADDING = "\n" + " ".join(["one two three four five six seven eight"] * 8)
_SAME_COUNT = 8
_LEAST_AT_THE_TOP = 3


async def set_aside_cut_replies(engine: Engine, model: ModelSettings, used: list[UsedReply]) -> bool:
    """Return whether any of a model's used replies turned out to be to prompts that were cut."""
    account = engine.account(model)
    store, counted = account.store, [reply for reply in used if reply.tokens]
    if not counted or not _may_be_capped(counted):
        return False
    cap = max(reply.tokens for reply in counted)
    longest = max(counted, key=lambda reply: (reply.tokens, reply.length, reply.key))
    request = replace(store.exchanges.request(longest.key), replicate=-1)

    async def is_counted_at_cap(trial: Request) -> bool:
        await engine.ask(model, [(None, trial)], lambda *_: None)
        reply = store.exchange(account.keys.of(trial)).reply
        return bool(reply and reply.usage and abs(reply.usage.input - cap) <= _SAME_COUNT)

    if not await is_counted_at_cap(replace(request, user=request.user + _PADDING)):
        return False
    # A server that gives one count whatever it is sent does not count at all.
    never_varies = all(reply.tokens == cap for reply in counted)
    if never_varies and await is_counted_at_cap(replace(request, system=None, user=request.user[-400:])):
        return False
    account.set_cap(cap, [reply.id for reply in counted if reply.tokens >= NEAR_THE_CAP * cap])
    return True


def _may_be_capped(counted: list[UsedReply]) -> bool:
    """Return whether the highest token count is shared, or too low, in a way that is worth a call."""
    most = max(reply.tokens for reply in counted)
    lengths = [reply.length for reply in counted if reply.tokens == most]
    if max(reply.length for reply in counted) > 4000 + 8 * most:
        return True
    shared = len(lengths) == len(counted) or max(lengths) - min(lengths) > _SAME_COUNT
    return shared and len(lengths) >= _LEAST_AT_THE_TOP and SMALLEST_WINDOW <= most <= max(lengths)
