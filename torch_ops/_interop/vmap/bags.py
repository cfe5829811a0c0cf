"""torch.vmap rules for bags. Samples with the same bags widen the table; others join their bags."""

from typing import Any

import torch
from torch import Tensor

from torch_ops._interop.vmap.joined_bags import JoinedBags
from torch_ops._interop.vmap.named_call import NamedCall, register_rule


def _bags_differ(call: NamedCall) -> bool:
    return call.is_batched("indices", "offsets", "per_sample_weights")


def _side_by_side(call: NamedCall, *names: str) -> dict[str, Tensor]:
    return {name: call.samples(name).transpose(0, 1).flatten(1) for name in names if call.has(name)}


def _split_columns(call: NamedCall, result: Tensor, like: str) -> Tensor:
    return torch.unflatten(result, 1, (call.batch.batch_size, call.samples(like).shape[-1]))


def _with_dense_gradient(call: NamedCall) -> dict[str, bool]:
    """A sparse gradient cannot flow back through the reshape that joins tables."""
    return {"sparse": False} if call.has("sparse") else {}


def _run_widened(call: NamedCall) -> Any:
    return call.run(**_side_by_side(call, "weight"), **_with_dense_gradient(call))


def _run_joined(call: NamedCall, bags: JoinedBags, **changes: Tensor) -> Any:
    # Frequencies are counted within a sample, which takes a table for each.
    if not call.is_batched("weight") and not call.arguments.get("scale_grad_by_freq"):
        return call.run(**bags.arguments(), **changes)
    tables = call.samples("weight")
    return call.run(
        weight=tables.flatten(0, 1),
        **bags.arguments(rows_per_table=tables.shape[1]),
        **_with_dense_gradient(call),
        **changes,
    )


def _embedding_bag(call: NamedCall) -> tuple[Tensor, int]:
    if not _bags_differ(call):
        return _split_columns(call, _run_widened(call), like="weight"), 1
    bags = JoinedBags(call)
    return bags.split_bags(_run_joined(call, bags)), 0


def _embedding_bag_max(call: NamedCall) -> tuple[tuple[Tensor, ...], tuple[int, int]]:
    if not _bags_differ(call):
        return tuple(_split_columns(call, x, like="weight") for x in _run_widened(call)), (1, 1)
    bags = JoinedBags(call)
    values, positions = _run_joined(call, bags)
    return (bags.split_bags(values), bags.split_positions(positions)), (0, 0)


def _embedding_bag_backward(call: NamedCall) -> tuple[Tensor, int]:
    if not _bags_differ(call):
        table = call.run(**_side_by_side(call, "grad", "max_positions"))
        return _split_columns(call, table, like="grad"), 1
    size, num_rows = call.batch.batch_size, call.arguments["num_rows"]
    bags = JoinedBags(call)
    joined = bags.arguments(rows_per_table=num_rows)
    if call.has("max_positions"):
        joined["max_positions"] = bags.join_positions(call.samples("max_positions"))
    tables = call.run(grad=call.samples("grad").flatten(0, 1), num_rows=size * num_rows, **joined)
    return tables.unflatten(0, (size, num_rows)), 0


def _embedding_bag_dots(call: NamedCall) -> tuple[Tensor, int]:
    bags = JoinedBags(call)
    return bags.split_ids(_run_joined(call, bags, grad=call.samples("grad").flatten(0, 1))), 0


def register() -> None:
    register_rule("embedding_bag", _embedding_bag)
    register_rule("embedding_bag_max", _embedding_bag_max)
    register_rule("embedding_bag_backward", _embedding_bag_backward)
    register_rule("_embedding_bag_dots", _embedding_bag_dots)
