"""Which calls our kernels take. The modules give every other to PyTorch, valid or not.

All that a scripted module reaches here must be TorchScript, which skips `if not is_scripting()`.
This runs at every call, so tensors of the usual classes skip the closer look at their class.
"""

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch.fx import Proxy
from torch.jit import is_scripting, is_tracing  # type: ignore[attr-defined]
from torch.nn import Parameter

from torch_ops._library import build_info
from torch_ops.nn._torch_internals import TRACING_TENSORS, local_shard

_PLAIN_TYPES = (Tensor, Parameter, *TRACING_TENSORS)
_LACKS_CUDA_KERNELS = build_info().cuda_version is None
# The operators' limits, as in docs/embedding.md and docs/bags.md.
_MAX_IDS_OR_ROWS = 4_000_000_000
_MAX_IDS_IN_MAX_MODE = 2**31 - 1


def could_take_table(weight: Tensor) -> bool:
    """Whether our kernels take any call on a table that is stored in this tensor."""
    shard = local_shard(weight) if _is_dtensor(weight) else weight
    return _is_plain(shard) and _is_supported(shard) and not (_LACKS_CUDA_KERNELS and shard.is_cuda)


def takes_lookup(input: Tensor, weight: Tensor, padding_idx: int | None, sparse: bool) -> bool:
    if not is_scripting():
        if type(input) is not Tensor or type(weight) is not Parameter:
            if isinstance(input, Proxy) or isinstance(weight, Proxy):
                return True  # FX cannot branch on a tensor.
            if not _knows_classes(input, weight, [], sparse):
                return False
        if not _can_run_now(input, weight, _MAX_IDS_OR_ROWS):
            return False
    return _is_table(weight, padding_idx) and _is_index(input, weight)


def takes_bags(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None,
    per_sample_weights: Tensor | None,
    mode: str,
    padding_idx: int | None,
    scale_grad_by_freq: bool,
    sparse: bool,
) -> bool:
    if not is_scripting():
        if (
            type(input) is not Tensor
            or type(weight) is not Parameter
            or (offsets is not None and type(offsets) is not Tensor)
            or (per_sample_weights is not None and type(per_sample_weights) is not Tensor)
        ):
            if isinstance(input, Proxy) or isinstance(weight, Proxy):
                return True
            if not _knows_classes(input, weight, [offsets, per_sample_weights], sparse):
                return False
        max_ids = _MAX_IDS_IN_MAX_MODE if mode == "max" else _MAX_IDS_OR_ROWS
        if not _can_run_now(input, weight, max_ids):
            return False
    if not (_is_table(weight, padding_idx) and _is_index(input, weight)):
        return False
    if offsets is None:
        if input.dim() != 2:
            return False
    elif not (input.dim() == 1 and offsets.dim() == 1 and _is_index(offsets, weight)):
        return False
    if per_sample_weights is not None:
        return mode == "sum" and _can_scale(per_sample_weights, weight)
    return mode in ["sum", "mean"] or (mode == "max" and not (scale_grad_by_freq or sparse))


def _is_table(weight: Tensor, padding_idx: int | None) -> bool:
    if not (_is_supported(weight) and weight.dim() == 2):
        return False
    if padding_idx is None or is_tracing():  # Comparing a size would make a trace warn.
        return True
    num_rows = weight.shape[0]
    return padding_idx >= -num_rows and padding_idx < num_rows


def _is_supported(weight: Tensor) -> bool:
    dtype = weight.dtype
    return (
        (dtype == torch.float32 or dtype in [torch.bfloat16, torch.float16, torch.float64])
        and (weight.is_cuda or weight.is_cpu or weight.is_meta)
        and weight.layout == torch.strided
        and not weight.is_nested
    )


def _is_index(index: Tensor, weight: Tensor) -> bool:
    return index.dtype in [torch.int64, torch.int32] and _is_dense_beside(index, weight)


def _can_scale(factors: Tensor, weight: Tensor) -> bool:
    fits = factors.dtype == weight.dtype or (
        factors.dtype == torch.float32 and weight.dtype in [torch.float16, torch.bfloat16]
    )
    return fits and _is_dense_beside(factors, weight)


def _is_dense_beside(tensor: Tensor, weight: Tensor) -> bool:
    return (
        tensor.layout == torch.strided and not tensor.is_nested and tensor.device == weight.device
    )


def _can_run_now(input: Tensor, weight: Tensor, max_ids: int) -> bool:
    if _LACKS_CUDA_KERNELS and weight.is_cuda:
        return False
    if is_compiling() or is_tracing() or type(weight) in TRACING_TENSORS:
        # ONNX has no form of our operators. Sizes go unread, so that they stay dynamic.
        return not torch.onnx.is_in_onnx_export()
    return input.numel() <= max_ids and weight.dim() == 2 and weight.shape[0] <= _MAX_IDS_OR_ROWS


def _knows_classes(
    input: Tensor, weight: Tensor, others: list[Tensor | None], sparse: bool
) -> bool:
    tensors = [input, weight, *(other for other in others if other is not None)]
    return all(map(_is_plain, tensors)) or (
        not sparse and all(_is_dtensor(each) and _is_plain(local_shard(each)) for each in tensors)
    )


def _is_dtensor(tensor: Tensor) -> bool:
    # By name, since importing DTensor is slow, and fails in a torch without torch.distributed.
    cls = type(tensor)
    return cls.__name__ == "DTensor" and cls.__module__.startswith("torch.distributed.")


def _is_plain(tensor: object) -> bool:
    if type(tensor) in _PLAIN_TYPES:
        return True
    # Quantised tensors and their like intercept PyTorch's operators one by one, and not ours.
    return isinstance(tensor, Tensor) and not any(
        "__torch_function__" in cls.__dict__ or "__torch_dispatch__" in cls.__dict__
        for cls in type(tensor).__mro__
        if cls not in Parameter.__mro__
    )
