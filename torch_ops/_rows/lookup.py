"""The lookup of `EmbeddingTables` for tables whose gradients wait for a step, or are sparse."""

import math
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad

from torch_ops._rows.gradients import MAX_ROWS, RowGradients, is_capturing, summed_as
from torch_ops._rows.pending import Part, PendingGradient
from torch_ops.nn import _torch_internals as internals

# By a parameter's id, which stays its own for as long as the value holds the parameter.
_optimizers: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()
# DistributedDataParallel has to be given real gradients. It is remembered, since activation
# checkpointing repeats a lookup outside its forward.
_averagers: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()
_seen_averagers: weakref.WeakSet[object] = weakref.WeakSet()


def let_gradients_wait(parameters: Iterable[Tensor], optimizer: object) -> None:
    _optimizers.update((id(parameter), optimizer) for parameter in parameters)


@dataclass
class Layer:
    tables: list[Tensor]
    features: list[int]
    means: list[int]
    sparse: list[bool]

    def pool(self, indices: Tensor, offsets: Tensor | None, weights: Tensor | None) -> Tensor:
        pooled: Tensor = torch.ops.gpuops._pool_tables.default(
            self.tables, indices, offsets, self.features, self.means, weights
        )
        return pooled

    def dots(self, grad: Tensor, indices: Tensor, offsets: Tensor | None) -> Tensor:
        """The gradient of the ids' weights."""
        dots: Tensor = torch.ops.gpuops._table_dots(
            grad, self.tables, indices, offsets, self.features
        )
        return dots if offsets is not None else dots.view(indices.shape[::-1]).t()

    def by_rows(
        self,
        chosen: Sequence[int],
        grad: Tensor,
        indices: Tensor,
        offsets: Tensor | None,
        weights: Tensor | None,
    ) -> tuple[RowGradients, dict[int, int]]:
        """The gradients of the chosen tables, and each one's first key. Ids are copied."""
        shapes = [table.shape for table in self.tables]
        first_keys: dict[int, int] = {}
        rows = 0
        for table in chosen:
            first_keys[table] = rows
            rows += shapes[table][0]
        if rows > MAX_ROWS:
            raise ValueError(
                f"EmbeddingTables: {rows} rows in all are over the limit of {MAX_ROWS}"
            )
        columns = [0]
        for table in self.features:
            columns.append(columns[-1] + shapes[table][1])
        means = [self.means[table] for table in self.features]
        keys, places, shares = torch.ops.gpuops._stack_ids.default(
            indices, offsets, weights, [shapes[table][0] for table in self.features], means,
            [first_keys.get(table, -1) for table in self.features], columns[:-1], columns[-1],
            rows, summed_as(grad.dtype),
        )  # fmt: skip
        has_shares = weights is not None or (offsets is not None and any(means))
        step = math.gcd(*columns) or 1
        gradients = RowGradients(
            grad.contiguous(), keys, rows, places, step, shares if has_shares else None
        )
        return gradients, first_keys


def look_up(
    layer: Layer, indices: Tensor, offsets: Tensor | None, weights: Tensor | None
) -> Tensor:
    if (ddp := internals.running_ddp()) is not None and ddp not in _seen_averagers:
        _seen_averagers.add(ddp)
        _averagers.update((id(parameter), ddp) for parameter in internals.averaged_by(ddp))
    if (
        not torch.is_grad_enabled()
        or not (any(id(table) in _optimizers for table in layer.tables) or any(layer.sparse))
        or (weights is not None and forward_ad.unpack_dual(weights).tangent is not None)
        or internals.is_transformed(indices)
        or set(map(type, layer.tables)) != {nn.Parameter}
    ):
        return layer.pool(indices, offsets, weights)
    apply: Callable[..., Tensor] = _Lookup.apply
    return apply(layer, indices, offsets, weights, *layer.tables)


def _can_wait(table: Tensor, held: Tensor | None, averaged: set[int], capturing: bool) -> bool:
    key = id(table)
    if key not in _optimizers or key in averaged or internals.has_gradient_hooks(table):
        return False
    if held is None:
        return True
    return isinstance(held, PendingGradient) and held.takes_parts(capturing)


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        layer: Layer,
        indices: Tensor,
        offsets: Tensor | None,
        weights: Tensor | None,
        *tables: Tensor,
    ) -> Tensor:
        ctx.layer = layer
        ctx.set_materialize_grads(False)
        # Only the weights' gradient depends on the tables' values.
        ctx.save_for_backward(
            indices, offsets, weights, *(tables if ctx.needs_input_grad[3] else ())
        )
        return layer.pool(indices, offsets, weights)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        layer: Layer = ctx.layer
        grads: list[Tensor | None] = [None] * len(layer.tables)
        if grad is None:
            return None, None, None, None, *grads
        indices, offsets, weights = ctx.saved_tensors[:3]
        needs = ctx.needs_input_grad[4:]
        used = [table for table in sorted(set(layer.features)) if needs[table]]
        if torch.is_grad_enabled() or internals.is_batched(grad):
            _differentiate(layer, used, grads, grad, indices, offsets, weights)
        elif used:
            _deliver(layer, *layer.by_rows(used, grad, indices, offsets, weights), grads)
        weights_grad = layer.dots(grad, indices, offsets) if ctx.needs_input_grad[3] else None
        return None, None, None, weights_grad, *grads


def _deliver(
    layer: Layer, gradients: RowGradients, first_keys: dict[int, int], grads: list[Tensor | None]
) -> None:
    """Leaves each gradient in its table's `.grad` to wait, or else in `grads` for autograd."""
    may_wait = internals.backward_fills_every_grad()
    averaged = set(_averagers)
    capturing = is_capturing(gradients.values)
    ones = gradients.values.new_ones(len(grads), dtype=torch.float32) if capturing else None
    version = internals.version_of(gradients.values)
    for position, first_key in first_keys.items():
        table = layer.tables[position]
        pending: Any = table.grad
        if may_wait and _can_wait(table, pending, averaged, capturing):
            if pending is None:
                table.grad = pending = PendingGradient.of(table)
                if ones is not None:
                    pending.capture(ones[position])
            pending.parts.append(Part(gradients, first_key, version))
        elif layer.sparse[position]:
            grads[position] = gradients.to_sparse(table.shape, first_key)
        else:
            grads[position] = gradients.to_dense(table.shape, first_key)


def _differentiate(
    layer: Layer, used: list[int], grads: list[Tensor | None], grad: Tensor, *inputs: Any
) -> None:
    """Through the operator's own backward, which can be differentiated again and batched."""
    if not used:
        return
    is_recorded = torch.is_grad_enabled()
    with torch.enable_grad():
        # Stand-ins, so that the tables' own hooks run once.
        tables = [table.detach().requires_grad_() for table in layer.tables]
        pooled = Layer(tables, layer.features, layer.means, layer.sparse).pool(*inputs)
    results = torch.autograd.grad(pooled, [tables[i] for i in used], grad, create_graph=is_recorded)
    for position, result in zip(used, results, strict=True):
        grads[position] = result
