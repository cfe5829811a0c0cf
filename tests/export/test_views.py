"""Compiled in-place calls write to the very elements that eager ones do."""

import pytest
import torch
from export.tools import aoti_package, require_inductor
from support.catalog import LARGE, SMALL, all_examples
from support.compare import assert_same_bits
from torch.utils._pytree import tree_leaves, tree_map

ops = torch.ops.gpuops

IN_PLACE = [example for example in all_examples() if example.writes]
MEDIUM = (23, 9, 31, 8, 15, 12)


@pytest.fixture(params=["aot_eager", "inductor"])
def backend(request):
    if request.param == "inductor":
        require_inductor()
    return request.param


def assert_writes_like_eager(function, compiled, make_arguments):
    """Each call of `make_arguments` returns equal buffers, and the arguments cut from them."""
    results = []
    for call in (function, compiled):
        torch.manual_seed(1)
        buffers, arguments = make_arguments()
        results.append(tree_leaves((call(*arguments) or (), buffers)))
    for pair in zip(*results, strict=True):
        assert_same_bits(*pair)


def test_every_operator_on_views(device, backend):
    def on_slice_2(groups):
        for example, stacks in zip(IN_PLACE, groups):  # noqa: B905
            example.call(*tree_map(lambda stack: stack[2], stacks))

    def make_arguments():
        groups = [example.arguments(device, sizes) for example in IN_PLACE]
        buffers = tree_map(lambda x: x.expand(2, 3, *x.shape).clone(), groups)
        return buffers, [tree_map(lambda buffer: buffer[start], buffers)]

    compiled = torch.compile(on_slice_2, backend=backend, fullgraph=True)
    for sizes, start in [(SMALL, 0), (SMALL, 1), (LARGE, 1), (MEDIUM, 0)]:  # noqa: B007
        assert_writes_like_eager(on_slice_2, compiled, make_arguments)


def rows_of_a_slice(stack, grad, ids):
    ops.embedding_accumulate_(stack[1][1:], grad, ids)


def leading_slices(stack, grad, ids):
    ops.sort_(stack[1:], 1)


def detached(stack, grad, ids):
    ops.embedding_accumulate_(stack[2].detach(), grad, ids)


def two_views_of_one_base(stack, grad, ids):
    ops.sort_by_key_(stack[2].t(), stack[0].t())


def reading_another_slice(stack, grad, ids):
    ops.multi_axpy_([stack[2], stack[0]], [stack[1], stack[1]], grad[0, 0])


def reading_a_clone_of_the_target(stack, grad, ids):
    ops.embedding_accumulate_(stack[2], stack[2, :2].clone(), ids)
    ops.reduce_accumulate_(stack[0, 0], stack.clone()[0])


def writing_to_a_clone(stack, grad, ids):
    table = stack[2].clone()
    ops.embedding_accumulate_(table, grad, ids)
    return (ops.sum(table, 1),)


def keeping_the_old_values(stack, grad, ids):
    old = stack.clone()
    ops.embedding_accumulate_(stack[2], grad, ids)
    return (ops.broadcast(stack, old, "sub"),)


WAYS_TO_VIEW = [
    rows_of_a_slice,
    leading_slices,
    detached,
    two_views_of_one_base,
    reading_another_slice,
    reading_a_clone_of_the_target,
    writing_to_a_clone,
    keeping_the_old_values,
]


def stack_and_batch(device, rows, width, start):
    buffer = torch.randn(2, 3, rows, width, device=device)
    ids = torch.tensor([1, 0], device=device)
    return buffer, (buffer[start], torch.randn(2, width, device=device), ids)


@pytest.mark.parametrize("function", WAYS_TO_VIEW)
def test_ways_to_reach_a_target(device, backend, function):
    compiled = torch.compile(function, backend=backend, fullgraph=True)
    for shape in [(4, 5, 1), (6, 7, 1), (9, 4, 0)]:
        assert_writes_like_eager(function, compiled, lambda: stack_and_batch(device, *shape))  # noqa: B023


def test_the_imaginary_parts_of_a_complex_tensor(device):
    def function(z):
        ops.sort_(z.imag[1])

    def make_arguments():
        z = torch.randn(3, 5, dtype=torch.complex64, device=device)
        return torch.view_as_real(z), (z,)

    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
    assert_writes_like_eager(function, compiled, make_arguments)


def test_a_view_is_written_in_place(device):
    require_inductor()
    compiled = torch.compile(rows_of_a_slice, fullgraph=True, dynamic=True)
    _, (stack, *batch) = stack_and_batch(device, 5000, 8, 0)
    compiled(stack, *batch)
    with torch.profiler.profile(profile_memory=True) as profile:
        compiled(stack, *batch)
    sizes = [(event.cpu_memory_usage, event.device_memory_usage) for event in profile.events()]
    assert max(map(max, sizes)) < stack[0].nbytes


def test_aoti_package(device, tmp_path):
    class Writes(torch.nn.Module):
        def forward(self, *arguments):
            rows_of_a_slice(*arguments)
            reading_a_clone_of_the_target(*arguments)
            return writing_to_a_clone(*arguments)

    any_size = torch.export.Dim.DYNAMIC
    shapes = (({1: any_size, 2: any_size}, {1: any_size}, None),)
    program = torch.export.export(
        Writes(), stack_and_batch(device, 4, 5, 0)[1], dynamic_shapes=shapes
    )
    loaded = torch._inductor.aoti_load_package(aoti_package(program, device, tmp_path))
    assert_writes_like_eager(Writes(), loaded, lambda: stack_and_batch(device, 6, 7, 0))
