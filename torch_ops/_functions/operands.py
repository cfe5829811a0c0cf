"""Turns the plain numbers among a broadcast's operands into tensors that promote as numbers do."""

from typing import NamedTuple

import torch
from torch import Tensor

from torch_ops._functions.numbers import is_integer, number_as_tensor


class Operands(NamedTuple):
    lhs: Tensor
    rhs: Tensor
    weight: Tensor | None
    has_extra_dim: bool  # The broadcast shape is [1] where the caller's was [].


def as_operands(
    lhs: Tensor | float,
    rhs: Tensor | float,
    weight: Tensor | float | None = None,
    out: Tensor | None = None,
) -> Operands:
    """Each number becomes a 0-d tensor that is wide enough to hold it.

    Such a tensor would widen the result beside other 0-d tensors, as a number never does. So if
    all the tensors that decide the dtype are 0-d, they get a dim, which makes them outrank it.
    """
    if (
        isinstance(lhs, Tensor)
        and isinstance(rhs, Tensor)
        and (weight is None or isinstance(weight, Tensor))
    ):
        return Operands(lhs, rhs, weight, False)

    tensors = [each for each in (lhs, rhs, weight) if isinstance(each, Tensor)]
    floats = [each for each in tensors if each.is_floating_point()]
    deciding = floats or tensors
    needs_dim = len(deciding) > 0 and all(each.dim() == 0 for each in deciding)
    devices = [each.device for each in tensors if each.device.type != "cpu"]
    device = (
        out.device if isinstance(out, Tensor) else devices[0] if devices else torch.device("cpu")
    )

    def convert(operand: Tensor | float) -> Tensor:
        if isinstance(operand, Tensor):
            decides = operand.is_floating_point() or not floats
            return _with_a_dim(operand, device) if needs_dim and decides else operand
        own_dtype = torch.int64 if is_integer(operand) else torch.get_default_dtype()
        return number_as_tensor(operand, torch.float64 if floats else own_dtype, device)

    return Operands(
        convert(lhs),
        convert(rhs),
        None if weight is None else convert(weight),
        has_extra_dim=needs_dim and all(each.dim() == 0 for each in tensors),
    )


def _with_a_dim(scalar: Tensor, device: torch.device) -> Tensor:
    if scalar.device == device:
        return scalar[None]
    # A CPU tensor may join CUDA operands only while it is 0-d, and a copy would wait for the GPU.
    return torch.ones(1, dtype=scalar.dtype, device=device) * scalar
