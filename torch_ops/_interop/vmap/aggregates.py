"""torch.vmap rules for the aggregates. The samples become more items, or larger ones."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from torch_ops._interop.vmap.batch import Batch, batch_first, meta_sample

ListDims = tuple[list[int | None], list[int | None]]


class Products(NamedTuple):
    """The products that stand for one item of multi_mm, and how to make its result of theirs."""

    lhs: list[Tensor]
    rhs: list[Tensor]
    join: Callable[[list[Tensor]], Tensor]
    out_dim: int | None


def _meta_samples(tensors: list[Tensor], dims: list[int | None]) -> list[Tensor]:
    return [meta_sample(tensor, dim) for tensor, dim in zip(tensors, dims, strict=True)]


def _multi_dot(
    batch: Batch,
    in_dims: ListDims,
    xs: list[Tensor],
    ys: list[Tensor],
    *,
    dtype: torch.dtype | None = None,
) -> tuple[Tensor, int]:
    multi_dot = partial(torch.ops.gpuops.multi_dot, dtype=dtype)
    multi_dot(*map(_meta_samples, (xs, ys), in_dims))
    xs, ys = (
        [batch_first(tensor, dim, batch) for tensor, dim in zip(tensors, dims, strict=True)]
        for tensors, dims in zip((xs, ys), in_dims, strict=True)
    )
    if batch.batch_size == 0:
        return multi_dot(xs, ys).expand(0, -1), 0
    x_samples, y_samples = ([row for item in items for row in item.unbind()] for items in (xs, ys))
    return multi_dot(x_samples, y_samples).view(len(xs), batch.batch_size), 1


def _products(lhs: Tensor, rhs: Tensor, lhs_dim: int | None, rhs_dim: int | None) -> Products:
    if lhs_dim is None:
        if rhs_dim is None:
            return Products([lhs], [rhs], lambda outs: outs[0], None)
        wide = rhs.movedim(rhs_dim, 1)
        return Products(
            [lhs], [wide.flatten(1)], lambda outs: outs[0].unflatten(1, wide.shape[1:]), 1
        )
    tall = lhs.movedim(lhs_dim, 0)
    if rhs_dim is not None:
        if tall.shape[0] > 0:
            return Products(list(tall.unbind()), list(rhs.unbind(rhs_dim)), torch.stack, 0)
        rhs = rhs.sum(rhs_dim)  # with no samples, any matrix of a sample's shape will do
    return Products(
        [tall.flatten(0, 1)], [rhs], lambda outs: outs[0].unflatten(0, tall.shape[:2]), 0
    )


def _multi_mm(
    _batch: Batch, in_dims: ListDims, lhs: list[Tensor], rhs: list[Tensor]
) -> tuple[list[Tensor], list[int | None]]:
    multi_mm = torch.ops.gpuops.multi_mm
    multi_mm(*map(_meta_samples, (lhs, rhs), in_dims))
    items = [_products(*item) for item in zip(lhs, rhs, *in_dims, strict=True)]
    all_lhs = [factor for item in items for factor in item.lhs]
    all_rhs = [factor for item in items for factor in item.rhs]
    products = iter(multi_mm(all_lhs, all_rhs))
    outs = [item.join(list(islice(products, len(item.lhs)))) for item in items]
    return outs, [item.out_dim for item in items]


def register() -> None:
    torch.library.register_vmap("gpuops::multi_dot", _multi_dot)
    torch.library.register_vmap("gpuops::multi_mm", _multi_mm)
