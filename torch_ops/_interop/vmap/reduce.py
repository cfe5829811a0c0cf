"""torch.vmap rules for the reductions. The batch is one more dim that they keep."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from torch_ops._interop.vmap.batch import Batch, InDims, batch_first

Operator = Callable[..., Any]


def _one_sample(samples: Tensor) -> Tensor:
    """A stand-in on which to check the arguments and to learn the shape of one result."""
    return samples.new_empty(samples.shape[1:], device="meta")


def _with_a_dim_to_reduce(samples: Tensor) -> Tensor:
    return samples.unsqueeze(1) if samples.dim() == 1 else samples


def _dims_from_the_end(samples: Tensor, dim: Sequence[int] | None) -> list[int]:
    """Negative dims mean the same in a sample and in the batch."""
    rank = max(samples.dim() - 1, 1)
    return [each % rank - rank for each in dim or range(rank)]


def _over_dims(
    operator: Operator,
    batch: Batch,
    in_dims: InDims,
    x: Tensor,
    dim: Sequence[int] | None = None,
    *args: Any,
    **options: Any,
) -> tuple[Tensor, int]:
    samples = batch_first(x, in_dims[0], batch)
    shape = operator(_one_sample(samples), dim, *args, **options).shape
    dims = _dims_from_the_end(samples, dim)
    out = operator(_with_a_dim_to_reduce(samples), dims, *args, **options)
    return out.view(batch.batch_size, *shape), 0


def _reduce(
    batch: Batch, in_dims: InDims, x: Tensor, op: str, *args: Any, **options: Any
) -> tuple[Tensor, int]:
    def reduce(tensor: Tensor, *args: Any, **options: Any) -> Any:
        return torch.ops.gpuops.reduce(tensor, op, *args, **options)

    return _over_dims(reduce, batch, in_dims, x, *args, **options)


def _values_and_indices(
    operator: Operator, batch: Batch, in_dims: InDims, x: Tensor, dim: int, keepdim: bool = False
) -> tuple[tuple[Tensor, Tensor], tuple[int, int]]:
    samples = batch_first(x, in_dims[0], batch)
    shape = (batch.batch_size, *operator(_one_sample(samples), dim, keepdim)[0].shape)
    values, indices = operator(_with_a_dim_to_reduce(samples), *_dims_from_the_end(samples, [dim]))
    return (values.view(shape), indices.view(shape)), (0, 0)


def _indices(
    operator: Operator,
    batch: Batch,
    in_dims: InDims,
    x: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
) -> tuple[Tensor, int]:
    samples = batch_first(x, in_dims[0], batch)
    shape = operator(_one_sample(samples), dim, keepdim).shape
    samples = _with_a_dim_to_reduce(samples)
    if dim is None:
        samples, dim = samples.flatten(1), 0
    return operator(samples, *_dims_from_the_end(samples, [dim])).view(batch.batch_size, *shape), 0


def register() -> None:
    ops = torch.ops.gpuops
    rules: dict[str, Callable[..., Any]] = {"reduce": _reduce}
    for name in ("sum", "mean", "prod", "amax", "amin", "logsumexp", "_prod_of_others"):
        rules[name] = partial(_over_dims, getattr(ops, name))
    for name in ("max", "min"):
        rules[name] = rules[f"_{name}_over"] = partial(_over_dims, getattr(ops, f"_{name}_over"))
        rules[f"{name}.dim"] = partial(_values_and_indices, getattr(ops, name).dim)
        rules[f"arg{name}"] = partial(_indices, getattr(ops, f"arg{name}"))
    for name, rule in rules.items():
        torch.library.register_vmap(f"gpuops::{name}", rule)
