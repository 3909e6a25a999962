"""Next-token probabilities for many contexts at once, reading each distinct prefix once."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from transformers import DynamicCache

from samefacts.models.local.vocabulary import Tokens

# Tokens in one forward pass on a CPU: fewer waste time on loading weights, more on masked attention.
CPU_PASS_TOKENS = 512
GPU_PASS_TOKENS = 2048
# Tokens whose keys and values are kept beyond those in use, for the prompts still to come.
SPARE_TOKENS = 4096


@dataclass(frozen=True, slots=True)
class TokenQuery:
    """Asks for the log-probability that each of `targets` follows `context`. None asks for every token."""

    context: Tokens
    targets: Sequence[int] | None = None

    def pick(self, log_probabilities: torch.Tensor) -> torch.Tensor:
        return log_probabilities if self.targets is None else log_probabilities[list(self.targets)]


class Reader(Protocol):
    def read(self, queries: Sequence[TokenQuery]) -> list[torch.Tensor]:
        """Answer each query, in order."""


def reader_for(model: Any) -> Reader:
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
    return TreeReader(model) if shareable else WholeReader(model)


def shared_length(first: Tokens, second: Tokens) -> int:
    differing = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def _log_probabilities(logits: torch.Tensor) -> torch.Tensor:
    return logits.float().log_softmax(-1).cpu()


class WholeReader:
    """Reads each context from its start, for architectures whose state cannot branch."""

    def __init__(self, model: Any) -> None:
        self._model = model

    @torch.inference_mode()
    def read(self, queries: Sequence[TokenQuery]) -> list[torch.Tensor]:
        rows = {}
        for context in {query.context for query in queries}:
            tokens = torch.tensor([context], device=self._model.device)
            logits = self._model(input_ids=tokens, use_cache=False, logits_to_keep=1).logits
            rows[context] = _log_probabilities(logits[0, -1])
        return [query.pick(rows[query.context]) for query in queries]


@dataclass(eq=False, slots=True)
class _Node:
    token: int
    position: int
    parent: "_Node | None"
    state: torch.Tensor | None = None  # every layer's key and value for this token, end to end

    def ancestors(self) -> Iterator["_Node"]:
        node = self.parent
        while node is not None:
            yield node
            node = node.parent


class TreeReader:
    """Keeps contexts in a prefix tree and runs its unread tokens side by side, with no padding.

    A mask lets each token attend only to its ancestors, so the result is that of reading its context alone.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        self._pass_tokens = CPU_PASS_TOKENS if model.device.type == "cpu" else GPU_PASS_TOKENS
        self._nodes: OrderedDict[tuple[_Node | None, int], _Node] = OrderedDict()  # least recently used first
        self._shapes: list[tuple[int, int]] = []  # heads and width of each part of a node's state

    @torch.inference_mode()
    def read(self, queries: Sequence[TokenQuery]) -> list[torch.Tensor]:
        visited, asked = self._place(queries)
        unread = [node for node in visited if node.state is None or node in asked]
        answers = {}
        passes = -(-len(unread) // self._pass_tokens)
        for number in range(passes):
            nodes = unread[len(unread) * number // passes : len(unread) * (number + 1) // passes]
            wanted = [row for row, node in enumerate(nodes) if node in asked]
            for row, log_probabilities in zip(wanted, self._run(nodes, wanted), strict=True):
                answers.update({index: queries[index].pick(log_probabilities) for index in asked[nodes[row]]})
        self._forget_all_but(visited)
        return [answers[index] for index in range(len(queries))]

    def _place(self, queries: Sequence[TokenQuery]) -> tuple[list[_Node], dict[_Node, list[int]]]:
        """Return the contexts' nodes, parents first, and the queries that end at each."""
        visited: list[_Node] = []
        asked: dict[_Node, list[int]] = defaultdict(list)
        path: list[_Node] = []
        previous: Tokens = ()
        for index, query in sorted(enumerate(queries), key=lambda item: item[1].context):
            del path[shared_length(previous, query.context) :]
            for token in query.context[len(path) :]:
                parent = path[-1] if path else None
                path.append(self._nodes.setdefault((parent, token), _Node(token, len(path), parent)))
                visited.append(path[-1])
            asked[path[-1]].append(index)
            previous = query.context
        return visited, asked

    def _forget_all_but(self, visited: list[_Node]) -> None:
        for node in reversed(visited):  # so that a parent outlives its children
            self._nodes.move_to_end((node.parent, node.token))
        while len(self._nodes) > len(visited) + SPARE_TOKENS:
            self._nodes.popitem(last=False)

    def _run(self, nodes: list[_Node], wanted: list[int]) -> torch.Tensor:
        """Read `nodes` in one pass, keep their states, and return log-probabilities at the `wanted` rows."""
        device = self._model.device
        past, visible = _visibility(nodes)
        positions = torch.tensor([node.position for node in past + nodes], device=device)
        cache = self._cache(past)
        logits = self._model(
            input_ids=torch.tensor([[node.token for node in nodes]], device=device),
            position_ids=positions[None, len(past) :],
            attention_mask=self._masks(visible.to(device), positions),
            cache=cache,
            use_cache=True,
            logits_to_keep=torch.tensor(wanted, dtype=torch.long, device=device),
        ).logits
        parts = [part[0, :, len(past) :] for keys, values, *_ in cache for part in (keys, values)]
        self._shapes = [(part.shape[0], part.shape[2]) for part in parts]
        states = torch.cat([part.transpose(0, 1).flatten(1) for part in parts], dim=1)
        for node, state in zip(nodes, states, strict=True):
            node.state = state.clone()  # a view would keep the whole pass in memory
        return _log_probabilities(logits[0])

    def _cache(self, past: list[_Node]) -> Any:
        if not past:
            return DynamicCache()
        states = torch.stack([node.state for node in past if node.state is not None])
        flat = states.split_with_sizes([heads * width for heads, width in self._shapes], dim=1)
        parts = [
            part.reshape(1, len(past), *shape).transpose(1, 2)
            for part, shape in zip(flat, self._shapes, strict=True)
        ]
        return DynamicCache(list(zip(parts[::2], parts[1::2], strict=True)))

    def _masks(self, visible: torch.Tensor, positions: torch.Tensor) -> Any:
        def additive(allowed: torch.Tensor) -> torch.Tensor:
            mask = torch.zeros_like(allowed, dtype=self._model.dtype)
            return mask.masked_fill_(~allowed, torch.finfo(mask.dtype).min)[None, None]

        config = self._model.config.get_text_config()
        layers = set(getattr(config, "layer_types", None) or ())
        window = getattr(config, "sliding_window", None)
        if not window or layers == {"full_attention"}:
            return additive(visible)
        near = additive(visible & (positions[-len(visible) :, None] - positions < window))
        return {"full_attention": additive(visible), "sliding_attention": near} if len(layers) > 1 else near


def _visibility(nodes: list[_Node]) -> tuple[list[_Node], torch.Tensor]:
    """Return the earlier nodes that `nodes` rest on, and which of those and of `nodes` each one may see."""
    rows = {node: row for row, node in enumerate(nodes)}
    past: dict[_Node, int] = {}
    entries = {
        node: [past.setdefault(ancestor, len(past)) for ancestor in node.ancestors()]
        for node in nodes
        if node.parent not in rows
    }
    visible = np.zeros((len(nodes), len(past) + len(nodes)), dtype=bool)
    for node, row in rows.items():
        if node.parent in rows:
            visible[row] = visible[rows[node.parent]]
        else:
            visible[row, entries[node]] = True
        visible[row, len(past) + row] = True
    return list(past), torch.from_numpy(visible)
