"""Takes a dense gradient to `main_grad` from where our node cannot: a graph, or PyTorch's kernels.

A graph holds tensors and not the Python objects that own `main_grad`. So the forward draws a ticket
for the table when it runs, and the backward hands that in with the gradient.
"""

from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from torch_ops.nn import _main_grad

_tables: WeakValueDictionary[int, Tensor] = WeakValueDictionary()
_serial_numbers = count()


def draw_ticket(weight: Tensor) -> Tensor:
    _tables[id(weight)] = weight
    _main_grad.announce(weight)
    return torch.tensor(id(weight), device="cpu")


def _hand_in(ticket: Tensor, grad: Tensor, dtype: torch.dtype, serial: int) -> Tensor:
    """Returns what is left for `.grad`. `serial` keeps a compiler from merging two equal calls."""
    weight = _tables.get(int(ticket))
    if weight is not None and _main_grad.add(weight, grad):
        return torch.zeros_like(grad, dtype=dtype)
    return grad.to(dtype, copy=True)


class _Route(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor) -> Tensor:
        ctx.ticket, ctx.dtype = torch.ops.gpuops_runtime.draw_ticket(weight), weight.dtype
        return weight.detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        if torch.is_grad_enabled():
            return grad
        return torch.ops.gpuops_runtime.hand_in(ctx.ticket, grad, ctx.dtype, next(_serial_numbers))

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor) -> Tensor:
        return tangent


def _route(weight: Tensor) -> Tensor:
    """A stand-in for `weight`, whose gradient goes to `weight.main_grad` without being rounded."""
    stand_in: Tensor = _Route.apply(weight)
    if stand_in.requires_grad:
        torch.ops.gpuops._set_gradient_dtype(
            stand_in, torch.promote_types(weight.dtype, torch.float32)
        )
    return stand_in


# These need Python, so they are kept out of `gpuops`, whose operators a saved model may name.
_library = torch.library.Library("gpuops_runtime", "FRAGMENT")
_NO_GRAPHS = (torch.Tag.cudagraph_unsafe, torch.Tag.pt2_compliant_tag)
_library.define("draw_ticket(Tensor weight) -> Tensor", tags=_NO_GRAPHS)
_library.impl("draw_ticket", draw_ticket, "CompositeExplicitAutograd")
_library.define(
    "hand_in(Tensor ticket, Tensor grad, ScalarType dtype, int serial) -> Tensor", tags=_NO_GRAPHS
)
_library.impl("hand_in", _hand_in, "CompositeExplicitAutograd")
_library.define("route(Tensor(a) weight) -> Tensor(a)", tags=torch.Tag.pt2_compliant_tag)
_library.impl("route", _route, "CompositeImplicitAutograd")


@torch.library.register_fake("gpuops_runtime::draw_ticket")
def _fake_ticket(weight: Tensor) -> Tensor:
    return torch.empty((), dtype=torch.int64, device="cpu")


@torch.library.register_fake("gpuops_runtime::hand_in")
def _fake_rest(ticket: Tensor, grad: Tensor, dtype: torch.dtype, serial: int) -> Tensor:
    return torch.empty_like(grad, dtype=dtype)
