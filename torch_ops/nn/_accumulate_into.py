"""The modules' `accumulate_into` option.

The forward only marks its backward node. The node decides whether adding in place would show,
since only the backward knows which hooks there are and which gradients were asked for.
"""

import torch
from torch import Tensor

_HALF_DTYPES = (torch.float16, torch.bfloat16)


def check_option(accumulate_into: object) -> None:
    if accumulate_into not in (None, "grad", "main_grad"):
        raise ValueError(
            f"accumulate_into is {accumulate_into!r}, but must be None, 'grad' or 'main_grad'"
        )


def describe_option(accumulate_into: str | None) -> str:
    """The option's part of a module's `extra_repr`."""
    return "" if accumulate_into is None else f", accumulate_into={accumulate_into!r}"


def mark_backward(output: Tensor, weight: Tensor, accumulate_into: str) -> None:
    """Let the backward of `output`, a lookup in `weight`, add in place."""
    check_option(accumulate_into)
    if not _is_plain_eager(output) or not (weight.requires_grad and weight.is_leaf):
        return
    if (node := output.grad_fn) is None:
        return
    if accumulate_into == "grad":
        _drop_empty_hook_list(weight)
        torch.ops.gpuops._accumulate_into.default(output, None)
        return
    link = _MainGradLink(weight)
    if torch.ops.gpuops._accumulate_into.default(output, link.target):
        # Otherwise Megatron-LM would drop what a tied layer leaves in `weight.grad`.
        weight.zero_out_wgrad = True  # type: ignore[attr-defined]
        node.register_prehook(link.follow_main_grad)
        node.register_hook(link.report_addition)


def _is_plain_eager(output: Tensor) -> bool:
    return (
        not torch.compiler.is_compiling()
        and type(output) is Tensor  # Not a DTensor, a fake tensor or an FX proxy.
        and not torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
        and not torch._C._are_functorch_transforms_active()
    )


def _drop_empty_hook_list(weight: Tensor) -> None:
    # Unpickling, or removing the last hook, leaves an empty list that to the node is a hook.
    if weight._backward_hooks is not None and not weight._backward_hooks:
        weight._backward_hooks = None


class _MainGradLink:
    """Connects one backward node to `weight.main_grad`, by Megatron-LM's convention."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight
        # The node keeps this alias, which can be pointed at another buffer until it runs.
        self.target = _main_grad_of(weight).detach()

    def follow_main_grad(self, grad_outputs: tuple[Tensor | None, ...]) -> None:
        if not torch.compiler.is_compiling():  # Compiled autograd takes the dense path.
            self.target.data = _main_grad_of(self.weight)

    def report_addition(
        self, grad_inputs: tuple[Tensor | None, ...], grad_outputs: tuple[Tensor | None, ...]
    ) -> None:
        # A node that added in place returns a sparse placeholder with no entries.
        grad = grad_inputs[0]
        if grad is not None and grad.is_sparse and grad._nnz() == 0:
            self.weight.grad_added_to_main_grad = True  # type: ignore[attr-defined]


def _main_grad_of(weight: Tensor) -> Tensor:
    main_grad = getattr(weight, "main_grad", None)
    if not isinstance(main_grad, Tensor):
        found = "is not set" if main_grad is None else f"is a {type(main_grad).__name__}"
        raise RuntimeError(
            f"accumulate_into is 'main_grad', but weight.main_grad {found}. Set it to a buffer "
            "such as torch.zeros_like(weight, dtype=torch.float32)"
        )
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
