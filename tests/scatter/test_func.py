"""torch.vmap over any of the arguments, and over the derivatives."""

import itertools
from functools import partial

import pytest
import torch
from support.scatter import REDUCES, reference_propagate, uniform
from torch.testing import assert_close

from torch_ops import Graph, propagate, scatter, scatter_softmax, segment_reduce

pytestmark = pytest.mark.torch_internals
BATCH = 3


def indices(size, count, device):
    return uniform(size, BATCH * count, device).view(BATCH, count)


def check_any_batched(function, *batches):
    """Each argument is either its batch, along the last dim, or the first sample."""
    for are_batched in itertools.product([True, False], repeat=len(batches)):
        if not any(are_batched):
            continue
        pairs = list(zip(batches, are_batched, strict=True))
        arguments = [batch.movedim(0, -1) if is_on else batch[0] for batch, is_on in pairs]
        actual = torch.vmap(function, tuple(-1 if is_on else None for is_on in are_batched))(
            *arguments
        )
        samples = [function(*(batch[i * is_on] for batch, is_on in pairs)) for i in range(BATCH)]
        assert_close(actual, torch.stack(samples))


def gradient_of(function):
    return torch.func.grad(lambda *arguments: function(*arguments).square().sum())


@pytest.mark.parametrize("reduce", REDUCES)
@pytest.mark.parametrize("dim", [0, -1])
def test_scatters(device, reduce, dim):
    src, index = torch.randn(BATCH, 7, 7, device=device), indices(4, 7, device)
    for function, other in [
        (partial(scatter, size=5, reduce=reduce, dim=dim), index),
        (partial(scatter_softmax, size=5, dim=dim), index),
        (partial(segment_reduce, reduce=reduce, dim=dim), indices(8, 4, device).sort().values),
    ]:
        check_any_batched(function, src, other)
        check_any_batched(gradient_of(function), src, other)


@pytest.mark.parametrize("reduce", ["mean", "amax"])
@pytest.mark.parametrize("heads", [[], [2]])
def test_propagate(device, reduce, heads):
    def function(weight, x, source, target):
        return propagate(x, source, target, 6, reduce, weight=weight)

    weight, x = torch.randn(BATCH, 9, *heads), torch.randn(BATCH, 4, 2, 3)
    batches = weight.to(device), x.to(device), indices(4, 9, device), indices(6, 9, device)
    check_any_batched(function, *batches)
    check_any_batched(gradient_of(function), *batches)


def test_a_graph_under_vmap_and_hessian(device):
    source, target = uniform(4, 9, device), uniform(6, 9, device)
    graph = Graph(source, target, 4, 6)
    x, scores = torch.randn(BATCH, 4, 2, device=device), torch.randn(BATCH, 9, device=device)
    check_any_batched(lambda x, scores: graph.propagate(x, weight=graph.softmax(scores)), x, scores)

    def hessian(function):
        return torch.func.hessian(lambda *a: function(*a).square().sum(), (0, 1))(x[0], scores[0])

    assert_close(
        hessian(lambda x, weight: graph.propagate(x, "mean", weight)),
        hessian(lambda x, weight: reference_propagate(x, source, target, 6, "mean", weight)),
    )


def test_a_bad_index_does_not_reach_the_next_sample():
    with pytest.raises(IndexError):
        torch.vmap(partial(scatter, size=2))(torch.ones(2, 1), torch.tensor([[2], [0]]))
