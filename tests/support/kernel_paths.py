"""A call that reaches certain kernels, which can be run again and again on new values."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from support.compare import assert_same_results, bits, tensors_of
from support.layouts import whole_storage


@dataclasses.dataclass(frozen=True)
class KernelPath:
    """`call(*make(device))` returns the operator's results and what it wrote.

    The makers take turns, and must all give the same shapes and strides. A tensor that they make
    with `requires_grad` gets its derivatives tested.
    """

    name: str
    call: Callable
    makers: Sequence[Callable]

    def __str__(self):
        return self.name

    def draws(self, device):
        """An endless supply of arguments."""
        return (make(device) for make in itertools.cycle(self.makers))

    def twins(self, device):
        """Two equal sets of arguments, since a call may write to the one it gets."""
        first, second = itertools.islice(self.draws(device), 2)
        refill(first, second)
        return first, second

    def outcome(self, arguments, derivatives=1):
        """What `call` returns, and then each order of its derivatives up to `derivatives`."""
        # New leaves belong to the current stream, as a capture needs them to.
        arguments = tree_map_only(torch.Tensor, _new_leaf, arguments)
        leaves = leaves_of(arguments)
        found = latest = list(tensors_of(self.call(*arguments)))
        for order in range(1, derivatives + 1):
            latest = _gradients(latest, leaves, create_graph=order < derivatives)
            found = found + latest
        return [tensor.detach() for tensor in found]


def tensors_in(tree):
    return tuple(leaf for leaf in tree_leaves(tree) if torch.is_tensor(leaf))


def leaves_of(arguments):
    return [tensor for tensor in tensors_in(arguments) if tensor.requires_grad]


def refill(arguments, source):
    """Copy the values of `source` into `arguments`, in any layout and on the current stream."""
    for old, new in zip(tensors_in(arguments), tensors_in(source), strict=True):
        assert (old.shape, old.stride()) == (new.shape, new.stride())
        whole_storage(old.detach()).copy_(whole_storage(new.detach()))


def assert_same_outcome(actual, expected):
    __tracebackhide__ = True
    assert [(x.shape, x.dtype) for x in actual] == [(x.shape, x.dtype) for x in expected]
    # Waiting for a shared GPU is slow, so only a failure waits once for each tensor.
    same = [(bits(x) == bits(y)).all() for x, y in zip(actual, expected, strict=True)]
    if not torch.stack(same).all():
        assert_same_results(actual, expected)


def _new_leaf(tensor):
    return tensor.detach().requires_grad_(tensor.requires_grad)


def _gradients(results, leaves, create_graph):
    """Each result serves as its own cotangent."""
    outputs = [result for result in results if result.requires_grad]
    if not outputs:
        return []
    gradients = torch.autograd.grad(
        outputs, leaves, outputs, create_graph=create_graph, allow_unused=True
    )
    return list(tensors_in(gradients))
