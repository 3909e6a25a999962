"""Next-token probabilities for many contexts at once, reading each distinct prefix once."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import groupby
from math import isqrt
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from samefacts.models.local.attention import use_matrix_attention
from samefacts.models.local.caches import TokenStates
from samefacts.models.local.device import BatchLimits
from samefacts.models.local.vocabulary import Tokens

LogProbabilities = NDArray[np.float64]

TOKEN_BITS = 2**32 - 1  # the bits above these name a token's block, if it is in one
_BLOCK_TOKENS = 128
_KEPT_ANSWERS = 50_000
_COPY_COST = 16  # copying a column takes about as long as comparing this many tokens with it
_context, _position = attrgetter("context"), attrgetter("position")


@dataclass(frozen=True, slots=True)
class TokenQuery:
    """Asks for the log-probability that each of `targets` follows `context`."""

    context: Tokens
    targets: Tokens

    @property
    def digest(self) -> bytes:
        return sha256(np.array([len(self.context), *self.context, *self.targets]).data).digest()


_Scores = dict[TokenQuery, LogProbabilities]


def reader_for(model: Any, limits: BatchLimits) -> "Reader":
    """Return a reader that shares prefixes if the architecture allows that without changing the result."""
    config = model.config.get_text_config()
    layers = set(getattr(config, "layer_types", None) or ())
    rope = getattr(config, "rope_parameters", None) or {}
    shareable = (
        model.is_backend_compatible()
        and not getattr(model, "_is_stateful", False)
        and layers <= {"full_attention", "sliding_attention"}
        and getattr(config, "n_recurrent_loops", 1) == 1  # each loop over a layer would overwrite its states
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


def _pick(logits: torch.Tensor, queries: Sequence[tuple[int, TokenQuery]]) -> _Scores:
    """Answer each query from its row of `logits`. Only what was asked for leaves the device."""
    places = [row * logits.shape[1] + np.array(query.targets, dtype=np.int64) for row, query in queries]
    scores = logits.float()
    picked = torch.log_softmax(scores, -1, out=scores).flatten()[np.concatenate(places)].cpu().double()
    parts = np.split(picked.numpy(), np.cumsum([len(each) for each in places])[:-1])
    return {query: part for (_, query), part in zip(queries, parts, strict=True)}


class Reader:
    """Reads each context alone and from its start, which suits any architecture."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._answers: OrderedDict[bytes, LogProbabilities] = OrderedDict()  # oldest first

    @torch.inference_mode()
    def read(self, queries: Sequence[TokenQuery]) -> list[LogProbabilities]:
        """Answer each query, in order. One that was asked lately, as in a repeat, needs no pass."""
        keys = [query.digest for query in queries]
        new = {key: query for key, query in zip(keys, queries, strict=True) if key not in self._answers}
        scores = self._score(list(new.values()))
        self._answers.update((key, scores[query]) for key, query in new.items())
        answers = [self._answers[key] for key in keys]
        while len(self._answers) > _KEPT_ANSWERS:
            self._answers.popitem(last=False)
        return answers

    def _score(self, queries: Sequence[TokenQuery]) -> _Scores:
        scores: _Scores = {}
        for context, asked in groupby(sorted(queries, key=_context), key=_context):
            tokens = torch.tensor([context], device=self._model.device) & TOKEN_BITS
            logits = self._model(input_ids=tokens, use_cache=False, logits_to_keep=1).logits[:, -1]
            scores |= _pick(logits, [(0, query) for query in asked])
        return scores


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


class _Row:
    """Nodes that are read side by side. Its columns are those nodes and all their ancestors."""

    def __init__(self, nodes: list[_Node]) -> None:
        self.nodes = nodes
        self.columns: dict[_Node, int] = {}
        for node in nodes:
            each: _Node | None = node
            while each is not None and each not in self.columns:
                self.columns[each] = len(self.columns)
                each = each.parent

    def visible(self, width: int) -> NDArray[np.bool_]:
        """Return which of `width` columns each node may attend to: itself and its ancestors."""
        visible = np.zeros((len(self.nodes), width), dtype=bool)
        places: dict[_Node | None, int] = {}
        for place, node in enumerate(self.nodes):
            if node.parent in places:
                visible[place] = visible[places[node.parent]]
            else:
                visible[place, [self.columns[each] for each in node.ancestors()]] = True
            visible[place, self.columns[node]] = True
            places[node] = place
        return visible


def _rows(nodes: list[_Node]) -> list[_Row]:
    """Divide a pass into rows of one length, repeating the last node to fill them.

    A node is compared with every column of its row, even those that the mask hides, so more rows waste less.
    But each row copies the columns that all share. This number of rows makes the sum of the two least.
    """
    depth = sum(node.position + 1 for node in nodes) / len(nodes)
    others = len(_Row(nodes).columns) - depth
    count = max(1, isqrt(int(len(nodes) * others / (depth * _COPY_COST))))
    length = -(-len(nodes) // count)
    filled = nodes + nodes[-1:] * (-len(nodes) % length)
    return [_Row(filled[start : start + length]) for start in range(0, len(filled), length)]


class TreeReader(Reader):
    """Keeps contexts in a prefix tree and runs its unread tokens side by side.

    A mask lets each token attend only to its ancestors, so the result is that of reading its context alone.
    """

    def __init__(self, model: Any, limits: BatchLimits) -> None:
        super().__init__(model)
        use_matrix_attention(model)
        self._limits = limits
        self._nodes: OrderedDict[tuple[_Node | None, int], _Node] = OrderedDict()  # least recently used first
        self._states = TokenStates(limits.kept_tokens)

    def _score(self, queries: Sequence[TokenQuery]) -> _Scores:
        visited, ends = self._place([query.context for query in queries])
        if len(visited) > self._limits.kept_tokens + max((node.position + 1 for node in ends), default=0):
            return self._score(queries[: len(queries) // 2]) | self._score(queries[len(queries) // 2 :])
        asked: dict[_Node, list[TokenQuery]] = defaultdict(list)
        for node, query in zip(ends, queries, strict=True):
            asked[node].append(query)
        return self._read([node for node in visited if node.slot is None or node in asked], asked)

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

    def _read(self, nodes: list[_Node], asked: dict[_Node, list[TokenQuery]]) -> _Scores:
        """Read `nodes`, keep their states, and answer what is asked at each."""
        scores: _Scores = {}
        for each in self._passes(nodes):
            wanted = [place for place, node in enumerate(each) if node in asked]
            logits = self._run(_rows(each), wanted)
            queries = [(row, query) for row, place in enumerate(wanted) for query in asked[each[place]]]
            scores |= _pick(logits, queries) if queries else {}
        return scores

    def _passes(self, nodes: list[_Node]) -> Iterator[list[_Node]]:
        blocks = groupby((node for node in nodes if node.block), key=lambda node: node.block)
        yield from (list(block) for _, block in blocks)
        loose = [node for node in nodes if not node.block]
        count = -(-len(loose) // self._limits.pass_tokens)
        for index in range(count):
            yield loose[index * len(loose) // count : (index + 1) * len(loose) // count]

    def _run(self, rows: list[_Row], wanted: list[int]) -> torch.Tensor:
        """Make one forward pass, and return the logits at the `wanted` places, counted through the rows."""
        device, width = self._model.device, max(len(row.columns) for row in rows)
        nodes = [row.nodes for row in rows]
        columns = [[*row.columns, *row.nodes[:1] * (width - len(row.columns))] for row in rows]

        def tensor(table: list[list[_Node]], value: Callable[[_Node], int | None]) -> torch.Tensor:
            return torch.from_numpy(np.array([list(map(value, row)) for row in table])).to(device)

        new = dict.fromkeys(node for row in nodes for node in row if node.slot is None)
        slots = {node: self._states.take() for node in new}
        self._states.written = tensor(nodes, lambda node: slots.get(node, node.slot))
        self._states.seen = tensor(columns, lambda node: slots.get(node, node.slot))
        positions = tensor(nodes, _position)
        visible = torch.from_numpy(np.stack([row.visible(width) for row in rows])).to(device)
        # `logits_to_keep` would take the same places from every row.
        head = self._model.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, given: given[0].flatten(0, 1)[wanted][None]):
            logits: torch.Tensor = self._model(
                input_ids=tensor(nodes, lambda node: node.token & TOKEN_BITS),
                position_ids=positions,
                attention_mask=self._masks(visible, positions, tensor(columns, _position)),
                cache=self._states,
                use_cache=True,
            ).logits
        for node, slot in slots.items():  # only now, in case the pass fails
            node.slot = slot
        return logits.reshape(len(wanted), logits.shape[-1])

    def _masks(self, visible: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor) -> Any:
        def additive(allowed: torch.Tensor) -> torch.Tensor:
            mask = torch.zeros_like(allowed, dtype=self._model.dtype)
            return mask.masked_fill_(~allowed, torch.finfo(mask.dtype).min)[:, None]

        config = self._model.config.get_text_config()
        layers = set(getattr(config, "layer_types", None) or ())
        window = getattr(config, "sliding_window", None)
        if not window or layers == {"full_attention"}:
            return additive(visible)
        near = additive(visible & (rows[:, :, None] - columns[:, None] < window))
        return {"full_attention": additive(visible), "sliding_attention": near} if len(layers) > 1 else near
