"""Compiled in-place calls write to the very elements that eager ones do."""

import pytest
import torch
from export.tools import require_inductor
from export.views import WAYS_TO_VIEW, assert_writes_like_eager, rows_of_a_slice, stack_and_batch
from support.catalog import LARGE, SMALL, all_examples
from torch.utils._pytree import tree_map

ops = torch.ops.gpuops

IN_PLACE = [example for example in all_examples() if example.writes]
MEDIUM = (23, 9, 31, 8, 15, 12)


@pytest.fixture(params=["aot_eager", "inductor"])
def backend(request):
    if request.param == "inductor":
        require_inductor()
    return request.param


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


def assert_ways_write_like_eager(device, backend, ways):
    def each_way(groups):
        return [way(*groups[place]) or () for place, way in enumerate(ways)]

    def make_arguments():
        buffers, groups = zip(*(stack_and_batch(device, *shape) for _ in ways), strict=True)
        return buffers, [groups]

    compiled = torch.compile(each_way, backend=backend, fullgraph=True)
    for shape in [(4, 5, 1), (6, 7, 1), (9, 4, 0)]:  # noqa: B007
        assert_writes_like_eager(each_way, compiled, make_arguments)


@pytest.mark.torch_internals
@pytest.mark.parametrize("way", WAYS_TO_VIEW)
def test_each_way_to_reach_a_target(device, way):
    assert_ways_write_like_eager(device, "aot_eager", [way])


@pytest.mark.torch_internals
def test_every_way_through_inductor(device):
    """They share a graph, because each compilation is slow."""
    require_inductor()
    assert_ways_write_like_eager(device, "inductor", WAYS_TO_VIEW)


def test_the_imaginary_parts_of_a_complex_tensor(device):
    def function(z):
        ops.sort_(z.imag[1])

    def make_arguments():
        z = torch.randn(3, 5, dtype=torch.complex64, device=device)
        return torch.view_as_real(z), (z,)

    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
    assert_writes_like_eager(function, compiled, make_arguments)


@pytest.mark.torch_internals
def test_a_view_is_written_in_place(device):
    require_inductor()
    compiled = torch.compile(rows_of_a_slice, fullgraph=True, dynamic=True)
    _, (stack, *batch) = stack_and_batch(device, 5000, 8, 0)
    compiled(stack, *batch)
    with torch.profiler.profile(profile_memory=True) as profile:
        compiled(stack, *batch)
    sizes = [(event.cpu_memory_usage, event.device_memory_usage) for event in profile.events()]
    assert max(map(max, sizes)) < stack[0].nbytes
