"""Sorts parameters into calls of the update kernel, whatever form their gradients have."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from torch_ops._rows.gradients import MAX_ROWS, RowGradients, is_capturing
from torch_ops._rows.pending import stacks

# Dense gradients are copied together up to this many elements, to save launches.
STACKED_ELEMENTS = 1 << 24
# None is ever dropped, since a CUDA graph may read it.
KEPT_LAYOUTS = 256


@dataclass
class Call:
    gradients: RowGradients
    parameters: Sequence[Tensor]
    first_keys: Sequence[int]
    # Of the parameters as matrices, unless they are that already.
    shapes: Sequence[tuple[int, int]] = ()
    scales: Sequence[Tensor | None] = ()


def as_matrix(shape: torch.Size, row_dims: int = 1) -> tuple[int, int]:
    return math.prod(shape[:row_dims]), math.prod(shape[row_dims:])


def waiting_calls(parameters: Sequence[Tensor], gradients: Sequence[Any]) -> Iterator[Call]:
    for stack, positions, first_keys in stacks(gradients):
        scales = [gradients[position].scale for position in positions]
        yield Call(stack, [parameters[position] for position in positions], first_keys, (), scales)


def sparse_call(parameter: Tensor, gradient: Tensor) -> Call:
    rows, width = as_matrix(gradient.shape, gradient.sparse_dim())
    indices = gradient._indices()  # The public indices() would need it coalesced.
    keys = indices[0]
    for size, index in zip(gradient.shape[1:], indices[1:], strict=False):
        keys = keys * size + index
    places = torch.arange(len(keys), device=keys.device) * width
    values = gradient._values().contiguous()
    by_rows = RowGradients(values, keys.int().contiguous(), rows, places, width or 1)
    return Call(by_rows, [parameter], [0], [(rows, width)])


class DenseCalls:
    """Remembers where the rows of stacked gradients lie, which is the same in every step."""

    def __init__(self, skips_zero_rows: bool) -> None:
        self._skips_zero_rows = skips_zero_rows
        self._layouts: dict[tuple[object, ...], tuple[Tensor, Tensor]] = {}

    def __call__(self, parameters: Sequence[Tensor], gradients: Sequence[Tensor]) -> Iterator[Call]:
        kinds: dict[tuple[torch.device, torch.dtype], list[int]] = {}
        for position, parameter in enumerate(parameters):
            kinds.setdefault((parameter.device, parameter.dtype), []).append(position)
        for positions in kinds.values():
            for stack in _in_stacks(positions, [parameters[i].numel() for i in positions]):
                yield self._call([parameters[i] for i in stack], [gradients[i] for i in stack])

    def _call(self, parameters: Sequence[Tensor], gradients: Sequence[Tensor]) -> Call:
        shapes = [as_matrix(parameter.shape) for parameter in parameters]
        *first_keys, rows = itertools.accumulate((rows for rows, _ in shapes), initial=0)
        if rows > MAX_ROWS:
            raise ValueError(f"torch_ops.optim: {rows} rows are over the limit of {MAX_ROWS}")
        flat = [gradient.reshape(-1) for gradient in gradients]
        values = flat[0].contiguous() if len(flat) == 1 else torch.cat(flat)
        keys, places = self._layout(shapes, rows, values)
        stack = RowGradients(values, keys, rows, places, math.gcd(*(w for _, w in shapes)) or 1)
        if self._skips_zero_rows:
            is_used = torch.cat([g.view(s).any(1) for g, s in zip(flat, shapes, strict=True)])
            stack = replace(stack, keys=keys.where(is_used, rows))
        return Call(stack, parameters, first_keys, shapes)

    def _layout(
        self, shapes: Sequence[tuple[int, int]], rows: int, values: Tensor
    ) -> tuple[Tensor, Tensor]:
        name = (values.device, *shapes)
        if name in self._layouts:
            return self._layouts[name]
        starts = itertools.accumulate(map(math.prod, shapes), initial=0)
        places = [
            torch.arange(count, device=values.device) * width + start
            for (count, width), start in zip(shapes, starts, strict=False)
        ]
        layout = torch.arange(rows, dtype=torch.int32, device=values.device), torch.cat(places)
        # What a capture computes exists only once it is replayed.
        if len(shapes) > 1 and not is_capturing(values) and len(self._layouts) < KEPT_LAYOUTS:
            self._layouts[name] = layout
        return layout


def _in_stacks(positions: Sequence[int], sizes: Sequence[int]) -> Iterator[list[int]]:
    stack: list[int] = []
    total = 0
    for position, size in zip(positions, sizes, strict=True):
        if stack and total + size > STACKED_ELEMENTS:
            yield stack
            stack, total = [], 0
        stack.append(position)
        total += size
    yield stack
