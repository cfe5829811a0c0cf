"""torch.vmap rules for the broadcasts. The batch is one more dim that they broadcast and keep."""

from typing import Any

import torch
from torch import Tensor

from torch_ops._interop.vmap.batch import meta_sample
from torch_ops._interop.vmap.named_call import NamedCall, register_rule


def _meta_operands(call: NamedCall) -> dict[str, Tensor]:
    names = filter(call.has, ("lhs", "rhs", "weight"))
    return {name: meta_sample(call.arguments[name], call.dims[name]) for name in names}


def _rank(operands: dict[str, Tensor]) -> int:
    """That of a sample's broadcast shape, with a dim to reduce even if it is 0-d."""
    return max(1, *(operand.dim() for operand in operands.values()))


def _aligned(samples: Tensor, rank: int) -> Tensor:
    return samples.view(samples.shape[0], *[1] * (rank + 1 - samples.dim()), *samples.shape[1:])


def _dims_from_the_end(dims: list[int], rank: int) -> list[int]:
    return [dim % rank - rank for dim in dims or range(rank)]


def _promoted_dtype(operands: dict[str, Tensor], op: str) -> torch.dtype:
    terms: Tensor = torch.ops.gpuops.broadcast(operands["lhs"], operands["rhs"], op)
    return torch.result_type(terms, operands["weight"]) if "weight" in operands else terms.dtype


def _as_read(tensor: Tensor, name: str, op: str, promoted: torch.dtype) -> Tensor:
    """Samples of a 0-d operand, which is not rounded to a half type if it is a factor."""
    is_factor = name == "weight" or op in ("mul", "div")
    if is_factor and promoted.is_floating_point and tensor.dtype != promoted:
        return tensor.to(torch.promote_types(promoted, torch.float32))
    return tensor.to(promoted)


def _is_autocast(call: NamedCall, result: Tensor) -> bool:
    """Whether autocast widens the call, which a meta sample does not show."""
    is_sum = call.arguments.get("reduce") in ("sum", "logsumexp")
    is_listed = is_sum or call.arguments["op"] == "squared_diff"
    return is_listed and result.is_cuda and torch.is_autocast_enabled("cuda")


def _forward(call: NamedCall) -> tuple[Tensor, int]:
    operands, op = _meta_operands(call), call.arguments["op"]
    rank, promoted = _rank(operands), _promoted_dtype(operands, op)
    changes: dict[str, Any] = {}
    for name, sample in operands.items():
        is_batched = call.is_batched(name)
        tensor = _aligned(call.samples(name), rank) if is_batched else call.arguments[name]
        # A 0-d operand counts less in type promotion than a batch of them would.
        changes[name] = _as_read(tensor, name, op, promoted) if sample.dim() == 0 else tensor
    if call.has("dim"):
        changes["dim"] = _dims_from_the_end(call.arguments["dim"], rank)
    result, like = call.run(**changes), call.run(**operands)
    if not _is_autocast(call, result):  # A batch of unrounded factors gives float32.
        result = result.to(like.dtype)
    return result.view(call.batch.batch_size, *like.shape), 0


def _backward(call: NamedCall) -> tuple[tuple[Tensor | None, ...], tuple[int | None, ...]]:
    """A shared operand has a gradient for each sample too, so every tensor gets the batch dim."""
    operands, op = _meta_operands(call), call.arguments["op"]
    rank, promoted = _rank(operands), _promoted_dtype(operands, op)
    names = filter(call.has, ("grad", "result", *operands))
    changes: dict[str, Any] = {name: _aligned(call.samples(name), rank) for name in names}
    for name, sample in operands.items():
        if sample.dim() == 0:
            # It may be on the CPU, and its gradient must not be rounded to a half type.
            arithmetic = torch.promote_types(promoted, torch.float32)
            samples = _as_read(changes[name], name, op, promoted)
            changes[name] = samples.to(changes["grad"].device, arithmetic)
    if call.arguments["reduce"] != "none":
        changes["dim"] = _dims_from_the_end(call.arguments["dim"], rank)

    gradients, dims = [], []
    wanted = call.arguments["output_mask"]
    for name, gradient, is_wanted in zip(
        ("lhs", "rhs", "weight"), call.run(**changes), wanted, strict=True
    ):
        if is_wanted:
            gradient = gradient.view(call.batch.batch_size, *operands[name].shape)
            gradient = gradient.to(operands[name].dtype)
        gradients.append(gradient)
        dims.append(0 if is_wanted else None)
    return tuple(gradients), tuple(dims)


def register() -> None:
    register_rule("broadcast", _forward)
    register_rule("broadcast_reduce", _forward)
    register_rule("_broadcast_backward", _backward)
