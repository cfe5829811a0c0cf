"""A gradient as a list of contributions to rows, which is the form that the update kernel takes."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

MAX_ROWS = 2**31 - 2


def summed_as(dtype: torch.dtype) -> torch.dtype:
    return torch.float64 if dtype == torch.float64 else torch.float32


def is_capturing(tensor: Tensor) -> bool:
    return tensor.is_cuda and torch.cuda.is_current_stream_capturing()


@dataclass(eq=False)
class RowGradients:
    """Key i adds `shares[i]` times the row of `values` that begins at element `places[i]`.

    A key is a row of several tables stacked. Keys of tables that a call leaves out are ignored.
    """

    values: Tensor
    keys: Tensor
    skipped_key: int  # One past the last row.
    places: Tensor
    place_step: int  # Divides every place, so that the kernel can load vectors.
    shares: Tensor | None = None

    def update(
        self,
        tables: Sequence[Tensor],
        first_keys: Sequence[int],
        rule: str,
        lr: float,
        *,
        states: Sequence[Tensor] = (),
        steps: Sequence[Tensor] = (),
        scales: Sequence[Tensor | None] = (),
        seeds: Sequence[int] = (),
        **options: Any,
    ) -> None:
        torch.ops.gpuops._update_tables_.default(
            tables, states, steps, scales, first_keys, seeds or [0] * len(tables),
            self.values, self.keys, self.skipped_key, self.places, self.place_step, self.shares,
            rule, lr, **options,
        )  # fmt: skip

    def bound(self) -> Tensor:
        """No row's sum is larger than this."""
        largest = torch.stack(self.values.aminmax()).abs().max().to(summed_as(self.values.dtype))
        return largest * (len(self.keys) if self.shares is None else self.shares.abs().sum())

    def of_one_table(self, first_key: int, rows: int) -> "RowGradients":
        own = self.keys - first_key
        return replace(self, keys=own.where((own >= 0) & (own < rows), rows), skipped_key=rows)

    def to_dense(self, shape: torch.Size, first_key: int, scale: Tensor | None = None) -> Tensor:
        dense = self.values.new_zeros(shape)
        self.update([dense], [first_key], "sgd", -1.0, scales=[scale])
        return dense

    def to_sparse(self, shape: torch.Size, first_key: int) -> Tensor:
        rows, width = shape
        keys = self.of_one_table(first_key, rows).keys
        (own,) = (keys < rows).nonzero(as_tuple=True)
        values = self.values.new_empty(0, width)
        if len(own) > 0:
            values = self.values.view(-1).unfold(0, width, 1)[self.places[own]]
        if self.shares is not None:
            values *= self.shares[own, None]
        return torch.sparse_coo_tensor(keys[None, own], values, shape, check_invariants=False)


def nothing(like: Tensor, rows: int) -> RowGradients:
    def empty(dtype: torch.dtype) -> Tensor:
        return torch.empty(0, dtype=dtype, device=like.device)

    return RowGradients(empty(like.dtype), empty(torch.int32), rows, empty(torch.int64), 1)


def joined(parts: Sequence[RowGradients]) -> RowGradients:
    """The sum of gradients whose keys mean the same."""
    if len(parts) == 1:
        return parts[0]
    sizes = [part.values.numel() for part in parts]
    starts = itertools.accumulate(sizes, initial=0)
    shares = None
    if any(part.shares is not None for part in parts):
        one = parts[0].values.new_ones((), dtype=summed_as(parts[0].values.dtype))
        shares = torch.cat(
            [one.expand_as(part.keys) if part.shares is None else part.shares for part in parts]
        )
    return RowGradients(
        torch.cat([part.values.view(-1) for part in parts]),
        torch.cat([part.keys for part in parts]),
        parts[0].skipped_key,
        torch.cat([part.places + start for part, start in zip(parts, starts, strict=False)]),
        math.gcd(*sizes, *(part.place_step for part in parts)),
        shares,
    )
