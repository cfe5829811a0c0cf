"""Every integer argument may vary from call to call of a compiled or traced function."""

import pytest
import torch
from export.tools import reloaded, require_inductor
from support.compare import assert_same_bits
from torch.utils._pytree import tree_leaves

pytestmark = pytest.mark.torch_internals

ops = torch.ops.gpuops


def with_dim(x, ids, dim):
    names = ("sum", "mean", "prod", "amax", "amin", "logsumexp", "max", "min", "argmax", "argmin")
    keys, values = x.clone(), x.clone()
    ops.sort_(keys, dim, True)
    ops.sort_by_key_(keys, values, dim=dim)
    return (
        [getattr(ops, name)(x, dim) for name in names],
        ops.sum(x, dim=dim, keepdim=True),
        ops.sum(x, [dim]),
        ops.reduce(x, "sum", dim, splits=dim + 1),
        ops.broadcast_reduce(x, x[0], "mul", "amax", dim),
        ops.sort(x, dim),
        ops.sort_by_key(x, x, dim),
        (keys, values),
    )


def with_row_numbers(x, ids, number):
    table, grad, rows = x[0].clone(), x[1, :2], number + 9
    bags = ids.expand(2, 2)
    ops.embedding_accumulate_(table, grad, ids, number, row_offset=number)
    ops.embedding_bag_accumulate_(table, grad, bags, padding_idx=number)
    return (
        table,
        ops.embedding(table, ids, number, row_offset=number),
        ops.embedding_backward(grad, ids, rows, number, row_offset=number),
        ops.embedding_bag(table, bags, padding_idx=number),
        ops.embedding_bag_max(table, bags, padding_idx=number),
        ops.embedding_bag_backward(grad, bags, None, rows, padding_idx=number),
    )


def arguments(device, *shape):
    return torch.randn(shape, device=device), torch.tensor([2, 1], device=device)


def assert_same_leaves(actual, expected):
    for pair in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        assert_same_bits(*pair)


@pytest.mark.parametrize("function", [with_dim, with_row_numbers])
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled_function_passes_on_its_own_int(device, backend, function):
    require_inductor()
    compiled = torch.compile(function, backend=backend, fullgraph=True)
    for number, shape in [(0, (3, 4, 5)), (2, (4, 6, 3)), (1, (5, 7, 8))]:
        given = (*arguments(device, *shape), number)
        assert_same_leaves(compiled(*given), function(*given))


@pytest.mark.torchscript
def test_trace_follows_numbers_that_come_from_sizes(device):
    def function(x, ids):
        table = x[2].clone()
        ops.embedding_accumulate_.default(table, x[1, :2], ids, alpha=1 / x.size(0))
        return table, *with_row_numbers(x, ids, x.size(0) - 3)[:4]

    traced = reloaded(torch.jit.trace(function, arguments(device, 3, 4, 5)), torch.jit)
    given = arguments(device, 4, 6, 3)
    assert_same_leaves(traced(*given), function(*given))
