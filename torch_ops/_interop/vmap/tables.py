"""torch.vmap rules. Each sample is a call of its own, since each is many lookups already."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from torch_ops._interop.vmap.batch import Batch


def _sample(argument: Any, dim: Any, position: int) -> Any:
    if isinstance(dim, list):
        return [_sample(*each, position) for each in zip(argument, dim, strict=True)]
    if dim is None:
        return argument
    if argument.shape[dim] == 0:  # An empty batch still needs the shape of a result.
        return argument.new_zeros(argument.shape[:dim] + argument.shape[dim + 1 :])
    return argument.select(dim, position)


def _one_by_one(name: str) -> Callable[..., tuple[Any, Any]]:
    def rule(batch: Batch, dims: tuple[Any, ...], *arguments: Any) -> tuple[Any, Any]:
        operator, size = getattr(torch.ops.gpuops, name), batch.batch_size
        results = [
            operator(*(_sample(*each, position) for each in zip(arguments, dims, strict=True)))
            for position in range(max(size, 1))
        ]
        if isinstance(results[0], Tensor):
            return torch.stack(results)[:size], 0
        stacked = tuple(torch.stack(each)[:size] for each in zip(*results, strict=True))
        return stacked, (0,) * len(stacked)

    return rule


def register() -> None:
    for name in ("_pool_tables", "_stack_ids", "_table_dots"):
        torch.library.register_vmap(f"gpuops::{name}", _one_by_one(name))
