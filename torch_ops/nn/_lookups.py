"""`F.embedding` and `F.embedding_bag` on our kernels, or on PyTorch's where ours cannot serve."""

from typing import Any

import torch
from torch import Tensor
from torch.jit import is_scripting  # type: ignore[attr-defined]
from torch.nn import functional

from torch_ops.nn._accumulate_into import mark_backward, table_to_read
from torch_ops.nn._coverage import takes_bags, takes_lookup


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None,
    max_norm: float | None,
    norm_type: float,
    scale_grad_by_freq: bool,
    sparse: bool,
    accumulate_into: str | None,
) -> Tensor:
    is_ours = takes_lookup(input, weight, padding_idx, sparse)
    if not is_scripting():  # noqa: SIM102 (TorchScript compiles both sides of `and`)
        if accumulate_into is not None:
            weight = table_to_read(weight, accumulate_into, sparse, is_ours)
    if not is_ours:
        return functional.embedding(
            input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse
        )
    if max_norm is not None:
        torch.embedding_renorm_(weight.detach(), input.contiguous(), max_norm, norm_type)
    padding = _padding_row(padding_idx, weight)
    if scale_grad_by_freq or sparse:
        rows: Tensor = torch.ops.gpuops.embedding(
            weight, input, padding, scale_grad_by_freq=scale_grad_by_freq, sparse=sparse
        )
    else:  # Parsing the keywords would add about a tenth to a small lookup.
        rows = torch.ops.gpuops.embedding(weight, input, padding)
    if not is_scripting():  # noqa: SIM102
        if accumulate_into is not None:
            mark_backward(rows, weight, accumulate_into)
    return rows


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None,
    max_norm: float | None,
    norm_type: float,
    scale_grad_by_freq: bool,
    mode: str,
    sparse: bool,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int | None,
    accumulate_into: str | None,
) -> Tensor:
    if not is_scripting():  # noqa: SIM102
        if _are_jagged_bags(input, per_sample_weights):
            input, offsets, per_sample_weights = _unpack_jagged(input, per_sample_weights)
            include_last_offset = True
    is_ours = takes_bags(
        input, weight, offsets, per_sample_weights, mode, padding_idx, scale_grad_by_freq, sparse
    )
    if not is_scripting():  # noqa: SIM102
        if accumulate_into is not None:
            weight = table_to_read(weight, accumulate_into, sparse, is_ours)
    if not is_ours:
        return functional.embedding_bag(
            input,
            weight,
            offsets,
            max_norm,
            norm_type,
            scale_grad_by_freq,
            mode,
            sparse,
            per_sample_weights,
            include_last_offset,
            padding_idx,
        )
    if max_norm is not None:
        torch.embedding_renorm_(weight.detach(), input.contiguous(), max_norm, norm_type)
    bags: Tensor = torch.ops.gpuops.embedding_bag(
        weight,
        input,
        offsets,
        mode,
        per_sample_weights=per_sample_weights,
        include_last_offset=include_last_offset,
        padding_idx=_padding_row(padding_idx, weight),
        scale_grad_by_freq=scale_grad_by_freq,
        sparse=sparse,
    )
    if not is_scripting():  # noqa: SIM102
        if accumulate_into is not None:
            mark_backward(bags, weight, accumulate_into)
    return bags


def _padding_row(padding_idx: int | None, weight: Tensor) -> int | None:
    """The constructors count a negative one from the end too, but it may be assigned afterwards."""
    if padding_idx is None or padding_idx >= 0:
        return padding_idx
    return weight.size(0) + padding_idx


def _are_jagged_bags(input: Any, per_sample_weights: Tensor | None) -> bool:
    if not (isinstance(input, Tensor) and input.layout == torch.jagged):  # An FX proxy cannot tell.
        return False
    if input.dim() != 2 or input.lengths() is not None:  # type: ignore[attr-defined]
        return False
    return per_sample_weights is None or (
        per_sample_weights.layout == torch.jagged and per_sample_weights.shape == input.shape
    )


def _unpack_jagged(
    input: Any, per_sample_weights: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The flat ids of a nested `input`, its offsets with the last one, and the flat weights."""
    weights = None if per_sample_weights is None else per_sample_weights.values()
    return input.values(), input.offsets(), weights
