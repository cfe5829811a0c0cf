"""Our modules beside PyTorch's, and a record of the path that a backward took.

A test runs one function on both of a `Twins`, and compares what it leaves behind:

    twins.train(two_micro_batches, IN_PLACE)
"""

import contextlib
import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import torch_ops

ROWS, WIDTH = 12, 6
IN_PLACE, DENSE, SPARSE = "in place", "dense", "sparse"

_PATH_OF_OPERATOR = {
    "gpuops::embedding_accumulate_": IN_PLACE,
    "gpuops::embedding_bag_accumulate_": IN_PLACE,
    "gpuops::embedding_backward": DENSE,
    "gpuops::embedding_bag_backward": DENSE,
    "gpuops::_embedding_sparse_backward": SPARSE,
    "gpuops::_embedding_bag_sparse_backward": SPARSE,
}

every_kind = pytest.mark.parametrize("kind", ["embedding", "sum", "mean", "max"])
both_modules = pytest.mark.parametrize("kind", ["embedding", "mean"])


@contextlib.contextmanager
def takes_path(*paths):
    """Check that the block computes a table's gradient in each of these ways, and in no other.

    This asks the profiler, since a dispatch mode would change what autograd and Dynamo do.
    """
    __tracebackhide__ = True
    with torch.autograd.profiler.profile() as profile:
        yield
    names = {event.name for event in profile.function_events}
    assert {path for name, path in _PATH_OF_OPERATOR.items() if name in names} == set(paths)


def stock_table(kind, device, rows=ROWS, width=WIDTH, **options):
    """`nn.Embedding`, or `nn.EmbeddingBag` with `kind` as its mode. Both take 2-d ids."""
    if kind == "embedding":
        return nn.Embedding(rows, width, device=device, **options)
    return nn.EmbeddingBag(rows, width, mode=kind, device=device, **options)


def our_table(kind, device, accumulate_into=None, **options):
    table = stock_table(kind, device, **options)
    torch_ops.patch(table, accumulate_into)
    return table


def batch(seed, device):
    """Ids with repeats, which never name the last two rows."""
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(ROWS - 2, [5, 3], generator=generator).to(device)


def loss_of(output):
    """A loss whose gradient differs from element to element, and depends on the output."""
    ramp = torch.linspace(-1, 2, output.numel(), device=output.device).view(output.shape)
    return (output * ramp + output.square() / 4).sum()


def micro_batch(table, seed=0):
    return loss_of(table(batch(seed, next(table.parameters()).device)))


def two_micro_batches(table):
    for seed in (1, 2):
        micro_batch(table, seed).backward()


class Twins:
    """A stock table and a patched copy, which start with the same values and the same `.grad`."""

    def __init__(self, kind, device, accumulate_into=None, *, with_grad=True, **options):
        self.stock = stock_table(kind, device, **options)
        self.ours = copy.deepcopy(self.stock)
        torch_ops.patch(self.ours, accumulate_into)
        if with_grad:
            self.stock.weight.grad = torch.randn_like(self.stock.weight)
            self.ours.weight.grad = self.stock.weight.grad.clone()

    def train(self, steps, *paths):
        """Run `steps` on each, and compare its result, the parameters and their gradients."""
        __tracebackhide__ = True
        expected = steps(self.stock)
        with takes_path(*paths):
            actual = steps(self.ours)
        assert_close(actual, expected)
        for ours, stock in zip(self.ours.parameters(), self.stock.parameters(), strict=True):
            assert_close(ours, stock)
            assert_close(_merged(ours.grad), _merged(stock.grad))
        return actual


def _merged(grad):
    """A gradient's layout and values, however many entries a sparse one has for a row."""
    return None if grad is None else (grad.is_sparse, grad.to_dense())
