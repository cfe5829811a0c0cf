"""A `forward` for PyTorch's two classes that sends marked modules to gpuops, and no others.

Quantisation, Opacus and others pick modules by their exact class, so that has to stay. A `forward`
on the instance cannot do the job either: `super().forward` skips it, and in a shallow copy, such
as a replica of `DataParallel`, it would still read the original's table.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
from torch import Tensor

from torch_ops.nn import Embedding, EmbeddingBag
from torch_ops.nn._torch_internals import forget_compiled_graphs

# The attribute that a patched module has. The classes hold None under this name, since a module is
# slow to find that it lacks one. TorchScript does not see that default, and so needs the `hasattr`.
MARK = "_gpuops_mark"

# For each `forward` that is installed, the one whose place it took.
replaced_forwards: dict[Callable[..., Tensor], Callable[..., Tensor]] = {}


def _embedding_forward(self: Any, input: Tensor) -> Tensor:
    if hasattr(self, "_gpuops_mark"):  # noqa: SIM102 (TorchScript compiles both sides of `and`)
        if self._gpuops_mark is not None:
            return self._gpuops_forward(input)  # type: ignore[no-any-return]
    return self._torch_forward(input)  # type: ignore[no-any-return]


def _bag_forward(
    self: Any,
    input: Tensor,
    offsets: Tensor | None = None,
    per_sample_weights: Tensor | None = None,
) -> Tensor:
    if hasattr(self, "_gpuops_mark"):  # noqa: SIM102
        if self._gpuops_mark is not None:
            return self._gpuops_forward(input, offsets, per_sample_weights)  # type: ignore[no-any-return]
    return self._torch_forward(input, offsets, per_sample_weights)  # type: ignore[no-any-return]


def install() -> None:
    """Give both classes their new `forward`. Only the first call in a process does anything."""
    _install(torch.nn.Embedding, Embedding, _embedding_forward)
    _install(torch.nn.EmbeddingBag, EmbeddingBag, _bag_forward)


def _install(stock: Any, ours: Any, forward: Callable[..., Tensor]) -> None:
    torch_forward = stock.forward  # Read first, so that a racing thread cannot store ours.
    if forward in replaced_forwards:
        return
    replaced_forwards[forward] = torch_forward
    setattr(stock, MARK, None)
    _add_method(stock, "_torch_forward", torch_forward)
    _add_method(stock, "_gpuops_forward", ours.forward)
    # A bound method is pickled by its name.
    forward.__name__, forward.__doc__ = "forward", torch_forward.__doc__
    stock.forward = forward
    # A graph from before now does not check for the mark, and would serve patched modules too.
    forget_compiled_graphs()


def _add_method(cls: type, name: str, function: Any) -> None:
    """TorchScript hands a module only to its own methods, and knows each by its `__name__`."""
    method = function
    if isinstance(function, FunctionType):
        method = FunctionType(
            function.__code__,
            function.__globals__,
            name,
            function.__defaults__,
            function.__closure__,
        )
        method.__annotations__ = function.__annotations__
        method.__kwdefaults__ = function.__kwdefaults__
        vars(method).update(vars(function))
    setattr(cls, name, method)
