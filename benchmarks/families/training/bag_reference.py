"""Checks pooled bags and their table's gradient against float64."""

import torch
from torch import Tensor

from benchmarks.checks import check_close, sum_tolerance
from benchmarks.families.embedding.inputs import Batch
from benchmarks.families.embedding.reference import check_accumulated
from benchmarks.families.training.bag_inputs import Bags


def check_pooled(actual: Tensor, bags: Bags) -> None:
    owners, shares = _owners_and_shares(bags)
    terms = bags.table[bags.ids].double().mul_(shares)
    zeros = terms.new_zeros(bags.grad.shape)
    exact = zeros.index_add(0, owners, terms)
    magnitude = zeros.index_add(0, owners, terms.abs_())
    dtype = bags.table.dtype
    check_close(actual, exact, dtype, sum_tolerance(exact, magnitude, dtype))


def check_gradient(actual: Tensor, bags: Bags) -> None:
    """A bag's gradient is a plain embedding's, once each id has been given its share."""
    owners, shares = _owners_and_shares(bags)
    terms = bags.grad[owners].double().mul_(shares)
    zeros = bags.table.new_zeros(()).expand_as(bags.table)
    check_accumulated(actual.to_dense(), zeros, Batch(bags.workload, bags.ids, terms, bags.table))


def _owners_and_shares(bags: Bags) -> tuple[Tensor, Tensor]:
    """For each id, its bag and the factor with which its row enters that bag."""
    sizes = bags.offsets.diff(append=bags.offsets.new_tensor([len(bags.ids)]))
    owners = torch.repeat_interleave(sizes)
    if bags.pooling.mode == "max":
        return owners, _is_first_maximum(bags, owners)
    if bags.pooling.mode == "mean":
        shares = sizes.double().reciprocal()[owners]
    else:
        shares = torch.ones_like(owners) if bags.sample_weights is None else bags.sample_weights
    return owners, shares[:, None]


def _is_first_maximum(bags: Bags, owners: Tensor) -> Tensor:
    def over_own_bag(values: Tensor, reduction: str) -> Tensor:
        reduced = values.new_empty(bags.grad.shape).scatter_reduce_(
            0, owners[:, None].expand_as(values), values, reduction, include_self=False
        )
        return reduced[owners]

    rows = bags.table[bags.ids]
    positions = torch.arange(len(rows), device=rows.device)[:, None]
    candidates = torch.where(rows == over_own_bag(rows, "amax"), positions, len(rows))
    return positions == over_own_bag(candidates, "amin")
