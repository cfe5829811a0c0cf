"""Takes a dense gradient to `main_grad` from where our node cannot: a graph, or PyTorch's kernels.

A graph cannot hold the Python object that owns `main_grad`. So it holds a ticket for that table,
which its backward hands in with the gradient.
"""

from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from torch_ops.nn import _main_grad
from torch_ops.nn._torch_internals import runs_once_while_tracing

_tables: WeakValueDictionary[int, Tensor] = WeakValueDictionary()
_serial_numbers = count()


@runs_once_while_tracing
def _register(weight: Tensor) -> None:
    _tables[id(weight)] = weight
    _main_grad.announce(weight)


def draw_ticket(weight: Tensor) -> int:
    _register(weight)
    return id(weight)  # Dynamo compiles again for another table.


def _hand_in(ticket: int, grad: Tensor, dtype: torch.dtype, serial: int) -> Tensor:
    """Returns what is left for `.grad`. `serial` keeps a compiler from merging two equal calls."""
    weight = _tables.get(ticket)
    if weight is not None and _main_grad.add(weight, grad):
        return torch.zeros_like(grad, dtype=dtype)
    return grad.to(dtype, copy=True)


class _Route(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, ticket: int) -> Tensor:
        ctx.ticket, ctx.dtype = ticket, weight.dtype
        return weight.detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        if torch.is_grad_enabled():
            return grad, None
        serial = next(_serial_numbers)
        return torch.ops.gpuops_runtime.hand_in(ctx.ticket, grad, ctx.dtype, serial), None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, _: None) -> Tensor:
        return tangent


def _route(weight: Tensor, ticket: int) -> Tensor:
    """A stand-in for `weight`, whose gradient goes to `weight.main_grad` without being rounded."""
    stand_in: Tensor = _Route.apply(weight, ticket)  # type: ignore[no-untyped-call]
    if stand_in.requires_grad:
        torch.ops.gpuops._set_gradient_dtype(
            stand_in, torch.promote_types(weight.dtype, torch.float32)
        )
    return stand_in


# These need Python, so they are kept out of `gpuops`, whose operators a saved model may name.
_library = torch.library.Library("gpuops_runtime", "FRAGMENT")
_NO_GRAPHS = (torch.Tag.cudagraph_unsafe, torch.Tag.pt2_compliant_tag)
_library.define(
    "hand_in(int ticket, Tensor grad, ScalarType dtype, int serial) -> Tensor", tags=_NO_GRAPHS
)
_library.impl("hand_in", _hand_in, "CompositeExplicitAutograd")
_library.define(
    "route(Tensor(a) weight, int ticket) -> Tensor(a)", tags=torch.Tag.pt2_compliant_tag
)
_library.impl("route", _route, "CompositeImplicitAutograd")


def _fake_rest(ticket: int, grad: Tensor, dtype: torch.dtype, serial: int) -> Tensor:
    return torch.empty_like(grad, dtype=dtype)


torch.library.register_fake("gpuops_runtime::hand_in", _fake_rest)
