"""The optimizer that runs in the backward of a lookup, with the meaning that FBGEMM gives it."""

import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from torch_ops._interop.torchrec.options import RULES, Options
from torch_ops._rows.lookup import Layer


class UpdateInBackward:
    """Its methods with FBGEMM's names are those that TorchRec's fused optimizer calls."""

    def __init__(self, tables: list[Tensor], places: Sequence[object], options: Options) -> None:
        self.tables, self.options = tables, options
        self.rule, self.state_names = RULES[options.optimizer]
        dims = 1 if self.rule == "rowwise_adagrad" else 2
        self.states = [
            table.new_zeros(table.shape[:dims], dtype=torch.float32)
            for _ in self.state_names
            for table in tables
        ]
        self.steps_taken = 0
        self.counters = tables[0].new_zeros(len(tables), dtype=torch.float64)
        self.counter_of_table = self.counters.unbind()
        # A shard's rounding does not depend on which rank has it.
        self.seeds = [zlib.crc32(repr(place).encode()) for place in places]
        # The tables take no gradient, so this is what brings the backward here.
        self.anchor = tables[0].new_empty(0, requires_grad=True)

    def after_pooling(
        self, layer: Layer, ids: Tensor, offsets: Tensor, weights: Tensor | None
    ) -> Tensor:
        apply: Callable[..., Tensor] = _PoolThenUpdate.apply
        return apply(self, layer, ids, offsets, weights, self.anchor)

    def apply(
        self, layer: Layer, grad: Tensor, ids: Tensor, offsets: Tensor, weights: Tensor | None
    ) -> None:
        options = self.options
        gradients, first_keys = layer.by_rows(range(len(self.tables)), grad, ids, offsets, weights)
        self.steps_taken += 1
        eps = options.eps
        if self.rule == "adam":
            # FBGEMM adds eps after the correction of the bias, and the kernel before it.
            eps *= math.sqrt(1 - options.beta2**self.steps_taken)
        gradients.update(
            self.tables,
            list(first_keys.values()),
            self.rule,
            options.learning_rate,
            states=self.states,
            steps=self.counter_of_table,
            seeds=self.seeds,
            eps=eps,
            beta1=options.beta1,
            beta2=options.beta2,
            stochastic_rounding=options.stochastic_rounding,
        )

    def split_embedding_weights(self) -> list[Tensor]:
        return self.tables

    def get_optimizer_state(self) -> list[dict[str, Tensor]]:
        count = len(self.tables)
        return [
            dict(zip(self.state_names, self.states[i::count], strict=True)) for i in range(count)
        ]

    def reset_embedding_weight_momentum(
        self, pruned_indices: Tensor, logical_table_ids: Tensor, **_one_table: Tensor
    ) -> None:
        """Forgets the states of rows that managed collisions give to other ids."""
        for state in self.states[int(logical_table_ids) :: len(self.tables)]:
            state.index_fill_(0, pruned_indices, 0)

    def get_learning_rate(self) -> float:
        return self.options.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        self.options.learning_rate = float(lr)

    def set_optimizer_step(self, step: int) -> None:
        self.steps_taken = step
        self.counters.fill_(step)

    def update_hyper_parameters(self, values: Mapping[str, float]) -> None:
        names = {"lr": "learning_rate", "eps": "eps", "beta1": "beta1", "beta2": "beta2"}
        for name, value in values.items():
            if name not in names and (name, value) != ("weight_decay", 0):
                raise ValueError(
                    f"torch_ops.torchrec: only {', '.join(names)} can be set, but {name} came"
                )
        vars(self.options).update({names[n]: float(v) for n, v in values.items() if n in names})


class _PoolThenUpdate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        update: UpdateInBackward,
        layer: Layer,
        ids: Tensor,
        offsets: Tensor,
        weights: Tensor | None,
        _anchor: Tensor,
    ) -> Tensor:
        ctx.update, ctx.layer = update, layer
        ctx.save_for_backward(ids, offsets, weights)
        # Widened in here, so that a float32 gradient reaches float16 tables unrounded.
        return layer.pool(ids, offsets, weights).to(update.options.output_dtype.as_dtype())

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        update, layer = ctx.update, ctx.layer
        ids, offsets, weights = ctx.saved_tensors
        if update.options.gradient_clipping:
            grad = grad.clamp(-update.options.max_gradient, update.options.max_gradient)
        if grad.dtype != layer.tables[0].dtype:
            grad = grad.float()
        weights_grad = _weights_grad(layer, grad, ids, offsets) if ctx.needs_input_grad[4] else None
        update.apply(layer, grad, ids, offsets, weights)
        return None, None, None, None, weights_grad, None


def _weights_grad(layer: Layer, grad: Tensor, ids: Tensor, offsets: Tensor) -> Tensor:
    dtype = layer.tables[0].dtype
    if grad.dtype == dtype or grad.numel() == 0:
        return layer.dots(grad.to(dtype), ids, offsets)
    # The dots take the gradient in the tables' dtype, where a small one would vanish.
    largest = grad.abs().max().clamp(min=torch.finfo(grad.dtype).tiny)
    return layer.dots((grad / largest).to(dtype), ids, offsets) * largest
