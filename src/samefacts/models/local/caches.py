"""The keys and values of tokens that have been read, in the two layouts that a model is given."""

from typing import Any

import torch
from transformers import Cache, DynamicLayer

_KeysAndValues = tuple[torch.Tensor, torch.Tensor]


class TokenStates(Cache):
    """Holds each token's keys and values in a numbered slot on the model's device.

    Args:
        expected: About the most slots that will be in use. Growing copies the tables, so they grow in leaps.

    Attributes:
        written: For each row of the next forward pass, the slots of its tokens.
        seen: For each row, the slots that its tokens may attend to, in the order of the mask's columns.
    """

    written: torch.Tensor
    seen: torch.Tensor

    def __init__(self, expected: int) -> None:
        super().__init__(layers=[])
        self._expected = expected
        self._tables: dict[int, list[torch.Tensor]] = {}  # by layer: keys and values, with a row for a slot
        self._free: list[int] = []
        self._slots = 0

    def take(self) -> int:
        if not self._free:
            more = max(1024, min(3 * self._slots, self._expected - self._slots))
            self._slots += more
            self._free += reversed(range(self._slots - more, self._slots))
        return self._free.pop()

    def release(self, slot: int | None) -> None:
        self._free += [] if slot is None else [slot]

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, layer_idx: int, *_: Any, **__: Any
    ) -> _KeysAndValues:
        rows = [part.transpose(1, 2).flatten(0, 1) for part in (key_states, value_states)]
        tables = self._tables.setdefault(layer_idx, [part.new_empty(0) for part in rows])
        for table, part in zip(tables, rows, strict=True):
            table.resize_(self._slots, *part.shape[1:]).index_copy_(0, self.written.flatten(), part)
        seen = (table.index_select(0, self.seen.flatten()) for table in tables)
        keys, values = (part.view(*self.seen.shape, *part.shape[1:]).transpose(1, 2) for part in seen)
        return keys, values

    def batch(self, slots: torch.Tensor, *, room: int) -> Cache:
        """Return a cache with a row for each row of `slots`, and `room` for that many more tokens."""
        cache = Cache(layers=[_ReservedLayer(slots.shape[1] + room) for _ in self._tables])
        for layer, tables in self._tables.items():
            keys, values = (table[slots].transpose(1, 2) for table in tables)
            cache.update(keys, values, layer)
        return cache


class _ReservedLayer(DynamicLayer):  # type: ignore[no-untyped-call]
    """Grows into memory set aside at the start. A `DynamicLayer` copies itself whole at every token."""

    def __init__(self, length: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._length = length
        self._whole: list[torch.Tensor] = []

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any
    ) -> _KeysAndValues:
        start, new = self.get_seq_length(), (key_states, value_states)
        if not self.is_initialized:
            self.lazy_initialization(*new)
            self._whole = [part.new_empty(*part.shape[:2], self._length, part.shape[3]) for part in new]
        end = start + key_states.shape[2]
        for whole, part in zip(self._whole, new, strict=True):
            whole[:, :, start:end] = part
        self.keys, self.values = (whole[:, :, :end] for whole in self._whole)
        return self.keys, self.values
