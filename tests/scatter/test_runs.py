"""Runs of every length: their values, their bits in any batch, and their memory."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.compare import FLOAT_DTYPES, assert_same_bits
from support.execution import cpu_threads
from support.layouts import LAYOUTS, misaligned
from support.memory import peak_cuda_bytes, require_memory
from support.scatter import DRAWS, REDUCES, check_propagate, check_scatter, skewed, uniform

from torch_ops import Graph, propagate, scatter, scatter_softmax, segment_reduce

# A piece, a CPU task, and what one and two levels of merges cover.
LENGTHS = [n + step for n in (32, 128, 32 * 64, 64**2, 32 * 64**2) for step in (-1, 0, 1)]


def with_signed_zeros(*shape):
    return torch.randn(shape) * torch.randint(2, shape)


@pytest.mark.parametrize("reduce", REDUCES)
def test_one_either_side_of_every_length(device, reduce):
    index = torch.repeat_interleave(torch.tensor([5, *LENGTHS], device=device))
    for width in (1, 4):
        check_scatter(torch.randn(len(index), width, device=device), index, 20, reduce)


@pytest.mark.parametrize("width", [127, 128, 132, 1023, 1024, 1025])
def test_one_either_side_of_a_tile_of_columns(device, width):
    x, index = torch.randn(9, 3, width, device=device), skewed(9, 300, device)
    check_propagate(x, index.flip(0), index, 9, "sum", torch.randn(300, 3, device=device))


@pytest.mark.cuda
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_rows_that_go_through_the_cache_in_slices(dtype):
    x, weight = (
        torch.randn(60_000, 4, 72).to("cuda", dtype),
        torch.randn(200_000, 4).to("cuda", dtype),
    )
    source, target = skewed(60_000, 200_000, "cuda"), skewed(50_000, 200_000, "cuda")
    check_propagate(x, source, target, 50_000, "sum", weight)


@pytest.mark.cuda
@pytest.mark.parametrize("width", [192, 193])
@pytest.mark.parametrize("reduce", ["sum", "mean"])
def test_the_gradient_of_rows_that_overflow_the_cache(reduce, width):
    index = skewed(60_000, 200_000, "cuda")
    src = torch.zeros(len(index), width, device="cuda", requires_grad=True)
    grad = with_signed_zeros(60_000, width).cuda()
    scatter(src, index, len(grad), reduce).backward(grad)
    if reduce == "sum":
        assert_same_bits(src.grad, grad[index])
    else:
        expected = grad[index] / index.bincount()[index, None]
        torch.testing.assert_close(src.grad, expected, atol=0, rtol=3e-7)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
def test_a_gather_keeps_every_bit(device, dtype, layout):
    for count in (30, 3000):  # The second rereads the rows, which copies some layouts.
        source = skewed(40, count, device)
        graph = Graph(source, source, 40, 40)
        for shape in [(), (2,), (3,), (2, 4), (128,), (3, 43)]:
            x = layout(with_signed_zeros(40, *shape).to(device, dtype))
            assert_same_bits(graph.at_sources(x), x[source])


@settings(max_examples=60)
@given(
    shape=st.lists(st.integers(1, 9), min_size=0, max_size=3),
    count=st.integers(0, 3000),
    size=st.integers(1, 400),
    draw=st.sampled_from(DRAWS),
    reduce=st.sampled_from(REDUCES),
    dtype=st.sampled_from(FLOAT_DTYPES),
    layout=st.sampled_from(LAYOUTS),
    data=st.data(),
)
def test_any_call(device, shape, count, size, draw, reduce, dtype, layout, data):
    def values(*sizes):
        return layout(torch.randn(sizes).to(device, dtype))

    dim = data.draw(st.integers(0, len(shape)))
    target = draw(size, count, device)
    check_scatter(values(*shape[:dim], count, *shape[dim:]), target, size, reduce, dim)
    check_propagate(
        values(17, *shape), draw(17, count, device), target, size, reduce, values(count)
    )


@pytest.mark.cuda
@pytest.mark.parametrize("width", [1, 8, 200])
@pytest.mark.parametrize("length", [3, 64, 100, 5000, 300_000])
def test_a_segment_has_the_same_bits_in_any_batch(width, length):
    rows = torch.randn(length, width, device="cuda")
    index = uniform(1, length, "cuda")
    alone = scatter(rows, index, 1), scatter_softmax(rows, index, 1)
    for before in (1, 63, 20_000):
        src = misaligned(torch.cat([torch.randn(before, width, device="cuda"), rows, rows[:2]]))
        offsets = torch.tensor([0, before, before + length, len(src)], device="cuda")
        assert_same_bits(segment_reduce(src, offsets)[1:2], alone[0])
        index = torch.repeat_interleave(offsets.diff())
        assert_same_bits(scatter(src, 2 - index, 3)[1:2], alone[0])
        assert_same_bits(scatter_softmax(src, index, 3)[before:][:length], alone[1])


def test_cpu_bits_do_not_depend_on_the_threads():
    src, index = torch.randn(50_000, 8), skewed(100, 50_000, "cpu")
    results = []
    for threads in (1, 3):
        with cpu_threads(threads):
            results.append(scatter(src, index, 100))
    assert_same_bits(*results)


@pytest.mark.cuda
@pytest.mark.parametrize("reduce", REDUCES)
def test_messages_are_never_stored(reduce):
    x = torch.randn(1000, 256, device="cuda", requires_grad=True)
    weight = torch.randn(500_000, device="cuda", requires_grad=True)
    index = skewed(1000, len(weight), "cuda")

    def step():
        propagate(x, index, index.flip(0), 1000, reduce, weight=weight).sum().backward()

    assert peak_cuda_bytes(step) < len(weight) * 256 * 4 / 8


@pytest.mark.cuda
@pytest.mark.sanitize
@pytest.mark.parametrize("reduce", ["mean", "amax"])
@pytest.mark.parametrize(("dtype", "width"), [(torch.float16, 8), (torch.float32, 3)])
def test_under_the_sanitizer(reduce, dtype, width):
    source, target = skewed(50, 9000, "cuda"), DRAWS[-1](300, 9000, "cuda")
    graph = Graph(source, target, 50, 300)
    x = torch.randn(50, 2, width).to("cuda", dtype).requires_grad_()
    weight = graph.softmax(graph.at_sources(x).sum(-1))
    check_propagate(x, source, target, 300, reduce, weight.detach())
    out = graph.propagate(x, reduce, weight)
    segment_reduce(out, torch.tensor([3, 3, 200], device="cuda"), reduce).sum().backward()
    assert x.grad.isfinite().all()
    check_scatter(source, target, 300)


@pytest.mark.cuda
@pytest.mark.large
def test_more_than_2_to_the_31_elements():
    require_memory("cuda", 40)
    count, width = 2**21 + 3, 1024
    index = torch.arange(count, device="cuda") // 2
    src = (index % 7).half()[:, None].repeat(1, width).requires_grad_()
    out = scatter(src, index, count, "mean")
    assert torch.equal(out[: count // 2 + 1], src[::2])
    assert not out[count // 2 + 1 :].any()
    out.backward(out.detach())
    assert torch.equal(src.grad[:-1] * 2, src[:-1])
    assert torch.equal(
        scatter_softmax(src.detach(), index, count)[-3:, -1].cpu(),
        torch.tensor([0.5, 0.5, 1]).half(),
    )


@pytest.mark.cuda
@pytest.mark.large
def test_more_than_2_to_the_31_indices():
    require_memory("cuda", 70)
    count = 2**31 + 4096
    index = torch.tensor([[1], [0]], dtype=torch.int8, device="cuda").repeat(1, count // 2)
    out = scatter(torch.ones(1, device="cuda").expand(count), index.flatten().int(), 3)
    assert out.tolist() == [count // 2, count // 2, 0]
