"""The bags of all samples as the bags of one call, without reading an offset on the host."""

import math
from typing import Any

import torch
from torch import Tensor

from torch_ops._interop.vmap.embedding import stacked_ids
from torch_ops._interop.vmap.named_call import NamedCall


class JoinedBags:
    """Each sample's ids follow those of the one before. Ids that lie in no bag are squeezed out."""

    def __init__(self, call: NamedCall) -> None:
        self._call = call
        self._ids = call.samples("indices")
        self._size = call.batch.batch_size
        self._length = math.prod(self._ids.shape[1:])
        self._starts = self._range(self._size)[:, None] * self._length
        self._used: Tensor | None = None  # the ids in each sample's bags, if some may be left over
        self._offsets: Tensor | None = None
        self.bags_per_sample = self._ids.shape[1]
        if call.has("offsets"):
            self._offsets = self._join_offsets(call.samples("offsets").long())

    def arguments(self, rows_per_table: int | None = None) -> dict[str, Any]:
        """The joined call's bags: in one table, or in a stack with a table for each sample."""
        ids, padding_idx = self._ids, self._call.arguments["padding_idx"]
        if rows_per_table is not None:
            ids = stacked_ids(ids.long(), rows_per_table, None)
            if padding_idx is not None:
                # Every sample's padding becomes the first sample's.
                ids = ids.masked_fill(self._ids.long() == padding_idx, padding_idx)
        joined = {
            "indices": self._join(ids),
            "offsets": self._offsets,
            "include_last_offset": self._used is not None,
            "padding_idx": padding_idx if self._size > 0 else None,
        }
        if self._call.has("per_sample_weights"):
            joined["per_sample_weights"] = self._join(self._call.samples("per_sample_weights"))
        return joined

    def split_bags(self, rows: Tensor) -> Tensor:
        return torch.unflatten(rows, 0, (self._size, self.bags_per_sample))

    def split_ids(self, values: Tensor) -> Tensor:
        """One value for each id, and zero for those that were squeezed out."""
        if self._used is None:
            return values.reshape(self._ids.shape)
        positions = self._range(self._length)
        return torch.where(positions < self._used, values[self._starts + positions], 0)

    def split_positions(self, positions: Tensor) -> Tensor:
        return _shifted(self.split_bags(positions), -self._starts)

    def join_positions(self, positions: Tensor) -> Tensor:
        return _shifted(positions, self._starts).flatten(0, 1)

    def _range(self, end: int) -> Tensor:
        return torch.arange(end, device=self._ids.device)

    def _join_offsets(self, offsets: Tensor) -> Tensor:
        # Joining would hide these faults. They become an offset that the operator refuses.
        is_bad = ((offsets[:, :1] != 0) | (offsets < 0) | (offsets > self._length)).any()
        if not self._call.arguments["include_last_offset"]:
            self.bags_per_sample = offsets.shape[1]
            return (offsets + self._starts).flatten().masked_fill(is_bad, -1)

        self.bags_per_sample = offsets.shape[1] - 1
        self._used = offsets[:, -1:].clamp(0, self._length)
        self._starts = self._used.cumsum(0) - self._used
        joined = torch.cat([(offsets[:, :-1] + self._starts).flatten(), self._used.sum()[None]])
        return joined.masked_fill(is_bad, -1)

    def _join(self, values: Tensor) -> Tensor:
        if self._used is None:
            return values.flatten(0, 1)
        starts, positions = self._starts.flatten(), self._range(values.numel())
        samples = torch.searchsorted(starts, positions, right=True) - 1
        return values[samples, (positions - starts[samples]).clamp(max=self._length - 1)]


def _shifted(positions: Tensor, by: Tensor) -> Tensor:
    """An empty bag's -1 stays."""
    return torch.where(positions < 0, positions, positions + by[..., None].to(positions.dtype))
