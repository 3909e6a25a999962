"""Next-token probabilities for many contexts at once, reading each distinct prefix once."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from samefacts.models.local.caches import TokenStates
from samefacts.models.local.device import BatchLimits
from samefacts.models.local.vocabulary import Tokens

LogProbabilities = NDArray[np.float64]

TOKEN_BITS = 2**32 - 1  # the bits above these name a token's block, if it is in one
_BLOCK_TOKENS = 128
_context = attrgetter("context")


@dataclass(frozen=True, slots=True)
class TokenQuery:
    """Asks for the log-probability that each of `targets` follows `context`."""

    context: Tokens
    targets: Sequence[int]


def reader_for(model: Any, limits: BatchLimits) -> "Reader":
    """Return a reader that shares prefixes if the architecture allows that without changing the result."""
    config = model.config.get_text_config()
    layers = set(getattr(config, "layer_types", None) or ())
    rope = getattr(config, "rope_parameters", None) or {}
    shareable = (
        model.is_backend_compatible()
        and not getattr(model, "_is_stateful", False)
        and layers <= {"full_attention", "sliding_attention"}
        # These two rescale every position by the longest context in the pass.
        and rope.get("rope_type") not in ("dynamic", "longrope")
    )
    return TreeReader(model, limits) if shareable else Reader(model)


def shared_length(first: Tokens, second: Tokens) -> int:
    differing = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def in_blocks(prompt: Tokens, length: int) -> Tokens:
    """Mark the first `length` tokens as blocks, each of which the prefix tree reads in a pass of its own.

    Rounding depends on what else is in a pass. In a system prompt, it would shift every case the same way.
    """
    marked: list[int] = []
    for start in range(0, length, _BLOCK_TOKENS):
        so_far = prompt[: min(start + _BLOCK_TOKENS, length)]
        mark = (hash(so_far) % 2**30 + 1) << 32
        marked += [token | mark for token in so_far[start:]]
    return (*marked, *prompt[length:])


def _pick(logits: torch.Tensor, queries: Sequence[tuple[int, TokenQuery]]) -> list[LogProbabilities]:
    """Answer each query from its row of `logits`. Only what was asked for leaves the device."""
    places = [row * logits.shape[1] + np.array(query.targets, dtype=np.int64) for row, query in queries]
    picked = logits.float().log_softmax(-1).flatten()[np.concatenate(places)].cpu().double().numpy()
    return np.split(picked, np.cumsum([len(each) for each in places])[:-1])


class Reader:
    """Reads each context alone and from its start, which suits any architecture."""

    def __init__(self, model: Any) -> None:
        self._model = model

    @torch.inference_mode()
    def read(self, queries: Sequence[TokenQuery]) -> list[LogProbabilities]:
        """Answer each query, in order."""
        answers = {}
        for context, asked in groupby(sorted(queries, key=_context), key=_context):
            tokens = torch.tensor([context], device=self._model.device) & TOKEN_BITS
            logits = self._model(input_ids=tokens, use_cache=False, logits_to_keep=1).logits[:, -1]
            answers[context] = _pick(logits, [(0, query) for query in asked])
        return [answers[query.context].pop(0) for query in queries]


@dataclass(eq=False, slots=True)
class _Node:
    token: int
    position: int
    parent: "_Node | None"
    slot: int | None = None  # where its keys and values are, once it has been read

    @property
    def block(self) -> int:
        return self.token >> 32

    def ancestors(self) -> Iterator["_Node"]:
        node = self.parent
        while node is not None:
            yield node
            node = node.parent


class _Pass:
    """The nodes that one forward pass reads, and the earlier ones that they rest on."""

    def __init__(self, nodes: Iterable[_Node] = ()) -> None:
        self.columns: dict[_Node, int] = {}
        self.nodes: list[_Node] = []
        for node in nodes:
            self.add(node)

    def add(self, node: _Node) -> None:
        self.nodes.append(node)
        each: _Node | None = node
        while each is not None and each not in self.columns:
            self.columns[each] = len(self.columns)
            each = each.parent

    def visible(self) -> torch.Tensor:
        """Return which columns each node may attend to: itself and its ancestors."""
        visible = np.zeros((len(self.nodes), len(self.columns)), dtype=bool)
        rows: dict[_Node | None, int] = {}
        for row, node in enumerate(self.nodes):
            if node.parent in rows:
                visible[row] = visible[rows[node.parent]]
            else:
                visible[row, [self.columns[each] for each in node.ancestors()]] = True
            visible[row, self.columns[node]] = True
            rows[node] = row
        return torch.from_numpy(visible)


class TreeReader(Reader):
    """Keeps contexts in a prefix tree and runs its unread tokens side by side, with no padding.

    A mask lets each token attend only to its ancestors, so the result is that of reading its context alone.
    """

    def __init__(self, model: Any, limits: BatchLimits) -> None:
        super().__init__(model)
        self._limits = limits
        self._nodes: OrderedDict[tuple[_Node | None, int], _Node] = OrderedDict()  # least recently used first
        self._states = TokenStates()

    @torch.inference_mode()
    def read(self, queries: Sequence[TokenQuery]) -> list[LogProbabilities]:
        visited, ends = self._place([query.context for query in queries])
        if len(visited) > self._limits.kept_tokens + max((node.position + 1 for node in ends), default=0):
            return self.read(queries[: len(queries) // 2]) + self.read(queries[len(queries) // 2 :])
        asked: dict[_Node, list[TokenQuery]] = defaultdict(list)
        for node, query in zip(ends, queries, strict=True):
            asked[node].append(query)
        answers = self._read([node for node in visited if node.slot is None or node in asked], asked)
        return [answers[node].pop(0) for node in ends]

    @torch.inference_mode()
    def cache(self, contexts: Sequence[Tokens], *, room: int) -> Any:
        """Return the cache of a left-padded batch of `contexts`, with `room` for that many more tokens."""
        visited, ends = self._place(contexts)
        self._read([node for node in visited if node.slot is None], {})
        slots = np.full((len(contexts), max(map(len, contexts))), ends[0].slot)  # padding is masked
        for row, node in zip(slots, ends, strict=True):
            row[::-1][: node.position + 1] = [each.slot for each in (node, *node.ancestors())]
        return self._states.batch(torch.from_numpy(slots).to(self._model.device), room=room)

    def _place(self, contexts: Sequence[Tokens]) -> tuple[list[_Node], list[_Node]]:
        """Return the contexts' nodes, parents first, and the last of each. Forgets others for room."""
        visited: list[_Node] = []
        ends: dict[Tokens, _Node] = {}
        path: list[_Node] = []
        previous: Tokens = ()
        for context in sorted(set(contexts)):
            del path[shared_length(previous, context) :]
            for token in context[len(path) :]:
                place = (path[-1] if path else None, token)
                if (node := self._nodes.get(place)) is None:
                    node = self._nodes[place] = _Node(token, len(path), place[0])
                path.append(node)
                visited.append(node)
            ends[context], previous = path[-1], context
        for node in reversed(visited):  # so that a parent outlives its children
            self._nodes.move_to_end((node.parent, node.token))
        while len(self._nodes) > max(len(visited), self._limits.kept_tokens):
            self._forget_oldest()
        return visited, [ends[context] for context in contexts]

    def _forget_oldest(self) -> None:
        _, node = self._nodes.popitem(last=False)
        self._states.release(node.slot)
        # Half of a block would be read again in a different pass.
        if node.block and node.parent and node.parent.block == node.block:
            self._nodes.move_to_end((node.parent.parent, node.parent.token), last=False)
            self._forget_oldest()

    def _read(
        self, nodes: list[_Node], asked: dict[_Node, list[TokenQuery]]
    ) -> dict[_Node, list[LogProbabilities]]:
        """Read `nodes`, keep their states, and answer what is asked at each."""
        answers: dict[_Node, list[LogProbabilities]] = defaultdict(list)
        for each in self._passes(nodes):
            wanted = [row for row, node in enumerate(each.nodes) if node in asked]
            logits = self._run(each, wanted)
            ends = [each.nodes[row] for row in wanted]
            queries = [(row, query) for row, node in enumerate(ends) for query in asked[node]]
            for (row, _), scores in zip(queries, _pick(logits, queries) if queries else (), strict=True):
                answers[ends[row]].append(scores)
        return answers

    def _passes(self, nodes: list[_Node]) -> Iterator[_Pass]:
        loose = [node for node in nodes if not node.block]
        blocks = groupby((node for node in nodes if node.block), key=lambda node: node.block)
        for _, block in blocks:
            yield _Pass(block)
        most, filling = self._limits.pass_tokens, _Pass()
        passes = -(-len(loose) // most)
        for node in loose:
            filling.add(node)
            # Each token is compared with every column, even the other contexts' that the mask hides.
            wasted = len(filling.nodes) * (len(filling.columns) - node.position)
            if len(filling.nodes) * passes >= len(loose) or wasted > 2 * most**2 or node is loose[-1]:
                yield filling
                filling = _Pass()

    def _run(self, work: _Pass, wanted: list[int]) -> torch.Tensor:
        """Make one forward pass, and return the logits at the `wanted` rows."""

        def tensor(values: Sequence[int | None]) -> torch.Tensor:
            return torch.tensor(values, dtype=torch.long, device=self._model.device)

        slots = {node: self._states.take() for node in work.nodes if node.slot is None}
        self._states.written = tensor([slots.get(node, node.slot) for node in work.nodes])
        self._states.seen = tensor([slots.get(node, node.slot) for node in work.columns])
        positions = tensor([node.position for node in work.nodes])
        columns = tensor([node.position for node in work.columns])
        logits: torch.Tensor = self._model(
            input_ids=tensor([node.token for node in work.nodes])[None] & TOKEN_BITS,
            position_ids=positions[None],
            attention_mask=self._masks(work.visible().to(self._model.device), positions, columns),
            cache=self._states,
            use_cache=True,
            logits_to_keep=tensor(wanted),
        ).logits
        for node, slot in slots.items():  # only now, in case the pass fails
            node.slot = slot
        return logits[0]

    def _masks(self, visible: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor) -> Any:
        def additive(allowed: torch.Tensor) -> torch.Tensor:
            mask = torch.zeros_like(allowed, dtype=self._model.dtype)
            return mask.masked_fill_(~allowed, torch.finfo(mask.dtype).min)[None, None]

        config = self._model.config.get_text_config()
        layers = set(getattr(config, "layer_types", None) or ())
        window = getattr(config, "sliding_window", None)
        if not window or layers == {"full_attention"}:
            return additive(visible)
        near = additive(visible & (rows[:, None] - columns < window))
        return {"full_attention": additive(visible), "sliding_attention": near} if len(layers) > 1 else near
