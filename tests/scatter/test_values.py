"""Known answers, and every dtype, dim and layout against the reference."""

import math

import pytest
import torch
from support.compare import FLOAT_DTYPES, INDEX_DTYPES, assert_same_bits
from support.layouts import LAYOUTS, strided
from support.memory import poisoned_memory
from support.scatter import (
    REDUCES,
    assert_reduces,
    check_propagate,
    check_scatter,
    reference_softmax,
    skewed,
    uniform,
)
from torch.testing import assert_close

from torch_ops import propagate, scatter, scatter_softmax, segment_reduce

INF, NAN = math.inf, math.nan
INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
each_reduce = pytest.mark.parametrize("reduce", REDUCES)


@pytest.fixture
def tensor(device):
    return lambda values: torch.tensor(values, device=device)


def test_many_ones_into_one_slot(device):
    count = 2**25
    index = torch.zeros(1, dtype=torch.int32, device=device).expand(count)
    assert scatter(torch.ones(1, device=device).expand(count), index, 1).item() == count


def test_half_sums_are_rounded_once(device):
    src = torch.full([100_000, 8], 0.01, dtype=torch.float16, device=device)
    check_scatter(src, uniform(8, len(src), device), 8)
    large = torch.full([2], 60_000.0, dtype=torch.float16, device=device)
    assert scatter(large, uniform(1, 2, device), 1, "mean").item() == 60_000


def test_an_empty_slot_is_zero(tensor):
    assert scatter(tensor([-3.0]), tensor([0]), 2, "amax").tolist() == [-3, 0]
    assert scatter(tensor([3]), tensor([1]), 2, "amin").tolist() == [0, 3]
    assert scatter(tensor([-INF]), tensor([0]), 2, "amax").tolist() == [-INF, 0]


@each_reduce
def test_nan_stays_in_its_slot(tensor, reduce):
    out = scatter(tensor([1, NAN, 2, 5]), tensor([0, 0, 0, 1]), 2, reduce)
    assert_close(out, tensor([NAN, 5]), equal_nan=True)


@each_reduce
def test_a_graph_without_edges_gives_zeros(device, reduce):
    x = torch.ones(3, 4, device=device, requires_grad=True)
    weight = torch.ones(0, device=device, requires_grad=True)
    none = uniform(1, 0, device)
    with poisoned_memory(device, 4096):
        out = propagate(x, none, none, 5, reduce, weight=weight)
        out.sum().backward()
    assert_same_bits(out, x.new_zeros(5, 4))
    assert_same_bits(x.grad, torch.zeros_like(x))
    assert weight.grad.shape == (0,)


@each_reduce
@pytest.mark.parametrize(("shape", "size"), [((0, 3), 0), ((0, 3), 2), ((4, 0), 2), ((4, 2, 0), 2)])
def test_empty_tensors(device, reduce, shape, size):
    src = torch.ones(shape, device=device, requires_grad=True)
    index = uniform(2, shape[0], device)
    check_scatter(src.detach(), index, size, reduce)
    offsets = index.new_zeros(size + 1)
    weight = torch.ones(shape[: len(shape) - 1], device=device, requires_grad=True)
    for out in (
        scatter(src, index, size, reduce),
        segment_reduce(src, offsets, reduce),
        scatter_softmax(src, index, size),
        propagate(src, index, index, size, reduce, weight=weight),
    ):
        out.sum().backward()
    assert not weight.grad.any()


@each_reduce
@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
def test_every_vector_width(device, reduce, dtype):
    source, target = skewed(40, 700, device), skewed(50, 700, device)
    for width in (1, 2, 3, 4, 6, 8, 40, 264):
        with poisoned_memory(device, 1 << 20):
            check_scatter(torch.randn(700, width).to(device, dtype), target, 50, reduce)
            for weight_shape in ([700], [700, 2]):
                x, weight = torch.randn(40, 2, width), torch.randn(weight_shape)
                check_propagate(
                    x.to(device, dtype), source, target, 50, reduce, weight.to(device, dtype)
                )


@pytest.mark.parametrize("reduce", ["sum", "amax", "amin"])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_exact_and_wrap(device, reduce, dtype):
    info = torch.iinfo(dtype)
    src = torch.randint(info.min, info.max, [5000, 3], dtype=dtype).to(device)
    src[:2] = src.new_tensor([[info.min], [info.max]])
    check_scatter(src, skewed(300, 5000, device), 300, reduce)


def test_a_sum_of_bools_is_any(device):
    src = torch.tensor([True] * 256 + [False], device=device)
    index = torch.tensor([0] * 256 + [1], device=device)
    assert scatter(src, index, 3).tolist() == [True, False, False]
    assert scatter(src, index * 0, 1, "amin").tolist() == [False]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dim", [0, 1, -1])
def test_any_dim_and_layout(device, layout, dim):
    src = layout(torch.randn(70, 4, 8, device=device))
    for dtype, reduce in zip(INDEX_DTYPES, ("mean", "amin"), strict=True):
        index = strided(skewed(5, src.shape[dim], device).to(dtype))
        check_scatter(src, index, 5, reduce, dim)
        expected = reference_softmax(src.double(), index, 5, dim).float()
        assert_close(scatter_softmax(src, index, 5, dim=dim), expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_of_nodes_and_weights(device, layout):
    source, target = (strided(uniform(9, 100, device)) for _ in range(2))
    x, weight = torch.randn(9, 4, 8, device=device), torch.randn(100, 4, device=device)
    check_propagate(layout(x), source, target.int(), 9, "sum", layout(weight))
    check_propagate(layout(x[:, 0, 0]), source, target, 9, "sum", layout(weight[:, 0]))


def test_more_dims_than_a_layout_holds(device):
    src = strided(torch.randn([2] * 11, device=device))[..., :1, :]
    check_scatter(src.permute(*reversed(range(11))), uniform(3, 2, device), 3, dim=4)


@each_reduce
@pytest.mark.parametrize("dim", [0, 1])
def test_segments_leave_out_what_lies_beyond_the_offsets(device, reduce, dim):
    lengths = torch.tensor([0, 3, 64, 0, 65, 1, 5000, 0], device=device)
    offsets = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)]) + 7
    rows = torch.randn(offsets[-1] + 70, 6, device=device)
    rows[:7] = rows[-70:] = NAN
    src = rows.movedim(0, dim).contiguous().requires_grad_()
    out = segment_reduce(src, offsets.int(), reduce, dim=dim)
    assert_reduces(
        out, rows[7:-70].movedim(0, dim).double(), torch.repeat_interleave(lengths), reduce, dim
    )
    out.sum().backward()
    grad = src.grad.movedim(dim, 0)
    assert not grad[:7].any()
    assert not grad[-70:].any()
    assert_close(grad.sum(0), grad.new_full([6], lengths.sum() if reduce == "sum" else 5))


@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
def test_softmax_of_long_and_short_groups(device, dtype):
    src = (3 * torch.randn(20_000, 3) + 1000).to(device, dtype)
    index = skewed(500, len(src), device)
    expected = reference_softmax(src.double(), index, 500).to(dtype)
    assert_close(scatter_softmax(src, index, 500), expected)


def test_infinity_and_nan_spoil_only_their_own_group(tensor):
    out = scatter_softmax(tensor([INF, 1, NAN, 1, 7]), tensor([0, 0, 1, 1, 2]), 3)
    assert_close(out, tensor([NAN, NAN, NAN, NAN, 1]), equal_nan=True)


def test_a_softmax_of_nothing_but_minus_infinity_is_zero(tensor):
    src = tensor([-INF, -INF, -INF, 3e38, 3e38]).requires_grad_()
    out = scatter_softmax(src, tensor([0, 0, 1, 1, 1]), 2)
    assert out.tolist() == [0, 0, 0, 0.5, 0.5]
    out.backward(tensor([1.0, 2, 3, 4, 0]))
    assert src.grad.tolist() == [0, 0, 0, 1, -1]


@pytest.mark.parametrize(
    ("of_x", "of_weight"),
    [(torch.bfloat16, torch.float32), (torch.float32, torch.float16), (torch.int32, torch.float64)],
)
def test_a_weight_promotes_as_in_a_product(device, of_x, of_weight):
    x, weight = torch.ones(2, 4).to(device, of_x), torch.full([3], 1 / 3).to(device, of_weight)
    index = uniform(2, 3, device)
    out = propagate(x, index, index, 2, weight=weight)
    assert_close(out, scatter(x[index] * weight[:, None], index, 2))


def test_autocast_widens_what_pytorch_widens(device):
    src, index = torch.ones(4, 2, dtype=torch.bfloat16, device=device), uniform(2, 4, device)
    with torch.autocast(device, torch.bfloat16):
        assert scatter_softmax(src, index, 2).dtype == src.softmax(0).dtype
        assert scatter(src, index, 2).dtype == src.index_add(0, index, src).dtype


@pytest.mark.parametrize("dim", [0, 1])
def test_a_large_result_of_mostly_empty_slots(device, dim):
    src = torch.randn(70, 301, device=device).transpose(0, dim)
    with poisoned_memory(device, 8 << 20):
        check_scatter(src, skewed(4000, 70, device), 4000, "amax", dim)
