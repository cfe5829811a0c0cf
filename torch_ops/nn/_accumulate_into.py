"""The modules' `accumulate_into` option.

The forward only marks its backward node. The node decides whether adding in place would show,
since only the backward knows which hooks there are and which gradients were asked for.
"""

import torch
from torch import Tensor
from torch.nn import Parameter

from torch_ops.nn import _main_grad
from torch_ops.nn._main_grad_route import draw_ticket
from torch_ops.nn._torch_internals import is_exporting


def check_option(accumulate_into: object) -> None:
    if accumulate_into not in (None, "grad", "main_grad"):
        raise ValueError(
            f"accumulate_into is {accumulate_into!r}, but must be None, 'grad' or 'main_grad'"
        )


def describe_option(accumulate_into: str | None) -> str:
    """The option's part of a module's `extra_repr`."""
    return "" if accumulate_into is None else f", accumulate_into={accumulate_into!r}"


def table_to_read(weight: Tensor, accumulate_into: str, sparse: bool, is_ours: bool) -> Tensor:
    """`weight`, or a stand-in that serves `main_grad` where `mark_backward` will find no node."""
    if accumulate_into != "main_grad" or sparse or type(weight) is not Parameter:
        return weight
    if torch.compiler.is_compiling():
        needs_route = not is_exporting()
    else:
        needs_route = not is_ours and _is_plain_eager(weight.data)
    if needs_route and weight.requires_grad and torch.is_grad_enabled():
        stand_in: Tensor = torch.ops.gpuops_runtime.route(weight, draw_ticket(weight))
        return stand_in
    return weight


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
        node.register_prehook(link.point_at_main_grad)
        node.register_hook(link.finish)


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
    """Connects one backward node to `weight.main_grad`, which need not exist before it runs."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight
        self.ticket = draw_ticket(weight)
        self.target = weight.new_empty(0)  # The node keeps this, and adds to it if it fits.
        self.version = self.target._version

    def point_at_main_grad(self, grad_outputs: tuple[Tensor | None, ...]) -> None:
        if torch.compiler.is_compiling():
            return
        if (main_grad := _main_grad.find(self.weight)) is not None:
            self.target.data = main_grad
        self.version = self.target._version

    def finish(
        self, grad_inputs: tuple[Tensor | None, ...], grad_outputs: tuple[Tensor | None, ...]
    ) -> tuple[Tensor | None, ...] | None:
        grad = grad_inputs[0]
        if not torch.compiler.is_compiling():
            has_added = self.target._version > self.version
            self.target.data = self.target.new_empty(0)  # A trainer may want to free the buffer.
            if has_added:
                _main_grad.report_addition(self.weight)
                return None
        if grad is None or grad.is_sparse or torch.is_grad_enabled():
            return None
        rest = torch.ops.gpuops_runtime.hand_in(self.ticket, grad, grad.dtype, 0)
        return rest, *grad_inputs[1:]
