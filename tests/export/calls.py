"""Examples from the catalog as one module, and the comparison of a converted one with eager."""

import torch
from support.catalog import SMALL
from support.compare import assert_same_bits
from support.kernel_paths import tensors_in
from torch.utils._pytree import tree_leaves, tree_map


class Calls(torch.nn.Module):
    """Takes a tuple of arguments for each example, and gives a tuple of results for each."""

    def __init__(self, *examples):
        super().__init__()
        self.examples = examples
        self.calls = [example.call for example in examples]

    def forward(self, groups):
        return tuple(_results(call, groups[place]) for place, call in enumerate(self.calls))

    def arguments(self, device, sizes=SMALL, *, training=False):
        return tuple(each.arguments(device, sizes, training=training) for each in self.examples)

    def export(self, device):
        shapes = tuple(example.dynamic_shapes() for example in self.examples)
        return torch.export.export(self, (self.arguments(device),), dynamic_shapes=(shapes,))

    def assert_matched_by(self, converted, groups, assert_same_gradient=assert_same_bits):
        """Check the results, the writes and the gradients of `converted(groups)` against eager."""
        __tracebackhide__ = True
        before, eager_groups = _copy(groups), _copy(groups)
        expected, actual = self(eager_groups), converted(groups)
        self._compare("result", assert_same_bits, actual, expected)
        self._compare("argument after the call", assert_same_bits, groups, eager_groups)
        for example, old, new in zip(self.examples, before, groups, strict=True):
            for pair in zip(example.written(old), example.written(new), strict=True):
                assert not torch.equal(*pair), f"{example.call.__name__} wrote nothing"

        cotangents = {
            place: torch.randn_like(result)
            for place, result in enumerate(tree_leaves(expected))
            if result.requires_grad
        }
        if cotangents:
            self._compare(
                "gradient",
                assert_same_gradient,
                _gradients(actual, groups, cotangents),
                _gradients(expected, eager_groups, cotangents),
            )

    def _compare(self, what, assert_same, actual, expected):
        for example, *both in zip(self.examples, actual, expected, strict=True):
            try:
                ours, eager = map(tensors_in, both)
                assert len(ours) == len(eager)
                for pair in zip(ours, eager, strict=True):
                    assert_same(*pair)
            except AssertionError as error:
                raise AssertionError(f"{example.call.__name__}, {what}: {error}") from error


def _results(call, arguments):
    # torch.export cannot save a program that returns nothing.
    return tensors_in(call(*arguments)) or (tensors_in(arguments)[-1].new_zeros(()),)


def _copy(groups):
    return tree_map(lambda x: x.detach().clone().requires_grad_(x.requires_grad), groups)


def _gradients(results, groups, cotangents):
    """The gradients, laid out as `groups`. Zeros stand for none, as they do in a compiled graph."""
    results = tree_leaves(results)
    leaves = [leaf for leaf in tree_leaves(groups) if leaf.requires_grad]
    outputs = [results[place] for place in cotangents]
    found = torch.autograd.grad(outputs, leaves, list(cotangents.values()), materialize_grads=True)
    return tree_map(dict(zip(leaves, found, strict=True)).get, groups)
