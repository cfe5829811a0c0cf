"""A table's `main_grad` buffer, by Megatron-LM's convention. Only a backward calls these."""

from functools import partial
from typing import Any
from weakref import ref

import torch
from torch import Tensor

from torch_ops.nn._torch_internals import at_end_of_backward

_HALF_DTYPES = (torch.float16, torch.bfloat16)


def announce(weight: Any) -> None:
    """For the forward: keeps a trainer from dropping what a tied layer leaves in `weight.grad`."""
    weight.zero_out_wgrad = True
    # Megatron's FSDP reads no such flag.
    if hasattr(weight, "get_main_grad") and not getattr(weight, "_moves_tied_grads", False):
        weight._moves_tied_grads = True
        weight.register_hook(partial(_move_tied_gradient, ref(weight)))


def find(weight: Any) -> Tensor | None:
    """The buffer to add to now, or None if this gradient has to travel on through autograd."""
    if torch.is_grad_enabled() or not torch.ops.gpuops._is_accumulating.default(weight):
        return None
    if hasattr(weight, "get_main_grad"):  # Megatron's FSDP allocates it on request.
        weight.main_grad = weight.get_main_grad()
    if getattr(weight, "main_grad", None) is None:
        at_end_of_backward(partial(_require_that_a_hook_took_the_gradient, weight))
        return None
    main_grad = _checked(weight.main_grad, weight)
    if getattr(weight, "overwrite_main_grad", False) and not _was_added_to(weight):
        main_grad.zero_()
        report_addition(weight)
    return main_grad


def report_addition(weight: Any) -> None:
    weight.grad_added_to_main_grad = True


def add(weight: Tensor, grad: Tensor) -> bool:
    """Adds a dense gradient, and returns whether it could."""
    if (main_grad := find(weight)) is None:
        return False
    main_grad.add_(grad)
    report_addition(weight)
    return True


def _was_added_to(weight: Any) -> bool:
    return getattr(weight, "grad_added_to_main_grad", False)


def _move_tied_gradient(weight_ref: "ref[Tensor]", grad: Tensor) -> Tensor | None:
    weight = weight_ref()
    if weight is None or grad.is_sparse or not _was_added_to(weight):
        return None
    return torch.zeros_like(grad) if add(weight, grad) else None


def _require_that_a_hook_took_the_gradient(weight: Any) -> None:
    if weight.grad is not None and getattr(weight, "main_grad", None) is None:
        raise RuntimeError(
            "accumulate_into is 'main_grad', but weight.main_grad is not set, so the gradient went "
            "to weight.grad. Set it to a buffer such as torch.zeros_like(weight, "
            "dtype=torch.float32)"
        )


def _checked(main_grad: object, weight: Tensor) -> Tensor:
    if not isinstance(main_grad, Tensor):
        raise TypeError(f"weight.main_grad is a {type(main_grad).__name__}, but must be a tensor")
    if main_grad.shape != weight.shape or main_grad.device != weight.device:
        raise ValueError(
            f"weight.main_grad is {list(main_grad.shape)} on {main_grad.device}, but must be "
            f"{list(weight.shape)} on {weight.device}, like the weight"
        )
    dtypes = (torch.float32, weight.dtype) if weight.dtype in _HALF_DTYPES else (weight.dtype,)
    if main_grad.dtype not in dtypes:
        raise TypeError(
            f"weight.main_grad is {main_grad.dtype}, but must be {' or '.join(map(str, dtypes))} "
            f"for a {weight.dtype} weight"
        )
    return main_grad
