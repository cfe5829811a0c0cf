"""Clipping that writes out no table's gradient."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from torch_ops._rows.gradients import summed_as
from torch_ops._rows.pending import is_waiting, multiply, written_out
from torch_ops.nn import _torch_internals as internals
from torch_ops.optim._calls import waiting_calls


@internals.never_compiled
@torch.no_grad()
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """`torch.nn.utils.clip_grad_norm_`, also for sparse gradients. Returns the unclipped norm.

    With `norm_type=2`, it does not make the dense gradients of an `EmbeddingTables`. It needs only
    one number for each of their rows while it runs.
    """
    norm_type = float(norm_type)
    tables: list[Tensor] = []
    others: list[Tensor] = []
    for parameter in [parameters] if isinstance(parameters, Tensor) else parameters:
        if parameter.grad is None:
            continue
        if norm_type == 2 and is_waiting(parameter.grad) and parameter.dtype != torch.float64:
            tables.append(parameter)
        elif parameter.grad.is_sparse:
            parameter.grad = parameter.grad.coalesce()
            others.append(parameter.grad.values())
        else:
            others.append(written_out(parameter.grad))
    waiting: list[Any] = [table.grad for table in tables]
    others = [gradient for gradient in others if gradient.numel() > 0]
    total = torch.nn.utils.get_total_norm(
        [*_norms(tables, waiting), *others], norm_type, error_if_nonfinite, foreach
    )
    factor = (max_norm / (total + 1e-6)).clamp(max=1.0)
    multiply(waiting, factor)
    for device in {gradient.device for gradient in others}:
        internals.multiply_each([g for g in others if g.device == device], factor.to(device))
    return total


def _norms(tables: Sequence[Tensor], gradients: Sequence[Any]) -> Iterable[Tensor]:
    for gradient in gradients:
        gradient.check_parts()
    for call in waiting_calls(tables, gradients):
        first = call.parameters[0]
        rows = [len(table) for table in call.parameters]
        squares = first.new_zeros(sum(rows), dtype=summed_as(first.dtype))
        # This rule reads no table, so stand-ins keep the tables' versions as they are.
        call.gradients.update(
            [table.contiguous().data for table in call.parameters],
            call.first_keys,
            "row_squares",
            0.0,
            states=squares.split(rows),
            scales=call.scales,
        )
        yield squares.sum().sqrt()
