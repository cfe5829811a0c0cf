"""nearest against all the distances in float64, and its derivatives."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.compare import FLOAT_DTYPES, assert_rounded_once, assert_same_results
from support.layouts import LAYOUTS
from support.memory import peak_cuda_bytes, require_memory
from support.select import METRICS, all_distances, check_nearest_exactly, grid_points
from torch.testing import assert_close

import torch_ops

each_metric = pytest.mark.parametrize("metric", METRICS)


@each_metric
@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
@pytest.mark.sanitize
def test_ties_go_to_the_lowest_index(device, metric, dtype):
    for queries, points, width, k in [(70, 700, 3, 20), (5, 130, 35, 130)]:
        x, y = (grid_points(2, n, width, dtype=dtype, device=device) for n in (queries, points))
        check_nearest_exactly(x, y, k, metric)


@pytest.mark.parametrize(
    ("queries", "points", "width", "k"),
    [
        *((queries, 50, 2, 1) for queries in (1, 8, 9, 32, 33, 64, 65)),
        *((9, points, 2, 3) for points in (3, 127, 128, 129, 512, 513, 70_000)),
        *((9, 1500, width, 3) for width in (0, 1, 5, 16, 17, 32, 33, 64, 65)),
        *((9, 600, 4, k) for k in (0, 32, 33, 128, 129, 257, 600)),
        (0, 9, 2, 1),
        (3, 0, 2, 0),
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_either_side_of_each_threshold(device, dtype, queries, points, width, k):
    x, y = (grid_points(n, width, dtype=dtype, device=device) for n in (queries, points))
    check_nearest_exactly(x, y, k, "l2")


@pytest.mark.cuda
@pytest.mark.parametrize("k", [5, 140])
def test_a_query_has_the_same_bits_in_any_batch(k):
    x, y = torch.randn(20_000, 7, device="cuda"), torch.randn(3000, 7, device="cuda")
    plans = [torch_ops.plans(torch_ops.nearest, part, y, k)[0] for part in (x, x[-3:])]
    assert [plan.strategy for plan in plans] == ["whole_points", "split_points"]
    whole = [result[-3:] for result in torch_ops.nearest(x, y, k)]
    assert_same_results(torch_ops.nearest(x[-3:], y, k), whole)


@given(data=st.data())
def test_any_call(device, data):
    batch = data.draw(st.lists(st.integers(0, 3), max_size=2))
    width, points = data.draw(st.integers(0, 40)), data.draw(st.integers(1, 700))
    dtype = data.draw(st.sampled_from(FLOAT_DTYPES))

    def cloud(count):
        own = [data.draw(st.sampled_from([size, 1])) for size in batch]
        shape = [*own[data.draw(st.integers(0, len(own))) :], count, width]
        return data.draw(st.sampled_from(LAYOUTS))(grid_points(*shape, dtype=dtype, device=device))

    x, y = cloud(data.draw(st.integers(1, 70))), cloud(points)
    k = data.draw(st.integers(0, points))
    check_nearest_exactly(x, y, k, data.draw(st.sampled_from(METRICS)))


@each_metric
@pytest.mark.parametrize("dtype", FLOAT_DTYPES[:3], ids=str)
@pytest.mark.parametrize("width", [3, 2000])
def test_distances_are_summed_in_float32_and_rounded_once(device, metric, dtype, width):
    x, y = (torch.rand(n, width, device=device).to(dtype) for n in (6, 200))
    distances, indices = torch_ops.nearest(x, y, 7, metric)
    exact = all_distances(x, y, metric)
    slack = 8 * torch.finfo(torch.float32).eps * exact.gather(1, indices)
    assert_rounded_once(distances, exact.gather(1, indices), slack)
    assert_rounded_once(distances, exact.topk(7, largest=metric == "dot").values, 2 * slack)


def test_points_far_from_the_origin_lose_nothing(device):
    x, y = (grid_points(n, 3, device=device) / 8 for n in (40, 300))
    far = [(cloud + 1e6).requires_grad_() for cloud in (x, y)]
    near = [cloud.requires_grad_() for cloud in (x, y)]
    results = [torch_ops.nearest(*clouds, 5) for clouds in (far, near)]
    assert_same_results(*results)
    grads = [
        torch.autograd.grad(result.distances.sum(), clouds)
        for result, clouds in zip(results, (far, near), strict=True)
    ]
    assert_same_results(*grads)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize(
    ("metric", "order"), [("l1", [3, 1, 0, 2]), ("l2", [3, 1, 0, 2]), ("dot", [0, 2, 1, 3])]
)
def test_nan_is_the_largest_distance_and_product(device, dtype, metric, order):
    y = torch.tensor([[-torch.nan], [torch.inf], [torch.nan], [2]], dtype=dtype, device=device)
    distances, indices = torch_ops.nearest(y.new_ones(1, 1), y, 4, metric)
    assert indices.tolist() == [order]
    assert distances[0].isnan().tolist() == [place in (0, 2) for place in order]


@each_metric
@pytest.mark.parametrize(
    "shapes", [((4, 3), (5, 3)), ((2, 1, 3, 2), (2, 4, 2)), ((3, 2), (2, 4, 2))], ids=str
)
def test_derivatives(device, metric, shapes):
    clouds = [torch.randn(s, dtype=torch.float64, device=device).requires_grad_() for s in shapes]

    def distances(x, y):
        return torch_ops.nearest(x, y, 2, metric).distances

    assert torch.autograd.gradcheck(distances, clouds, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(distances, clouds, check_fwd_over_rev=True)


@pytest.mark.parametrize("metric", ["l1", "l2"])
def test_a_distance_of_zero_has_no_gradient(device, metric):
    x = torch.randn(5, 3, device=device, requires_grad=True)
    (grad,) = torch.autograd.grad(
        torch_ops.nearest(x, x, 1, metric).distances.sum(), x, create_graph=True
    )
    assert not grad.any()
    assert not torch.autograd.grad(grad.sum(), x)[0].any()


@pytest.mark.parametrize("metric", ["l1", "l2"])
def test_an_infinite_gradient_stops_at_a_distance_of_zero(device, metric):
    x = torch.randn(5, 3, device=device, requires_grad=True)
    torch_ops.nearest(x, x.detach(), 1, metric).distances.sqrt().sum().backward()
    assert not x.grad.any()


@pytest.mark.parametrize("scale", [1e20, 1e-23, 1e-30])
def test_the_gradient_is_right_at_any_scale_and_beside_infinite_padding(device, scale):
    x = (torch.tensor([[3.0, 4]], device=device) * scale).requires_grad_()
    y = torch.tensor([[0, 0], [torch.inf, torch.inf]], device=device)
    torch_ops.nearest(x, y, 2).distances[:, 0].sum().backward()
    assert_close(x.grad.cpu(), torch.tensor([[0.6, 0.8]]))


def test_a_half_gradient_is_summed_in_float32(device):
    x = torch.ones(3000, 1, dtype=torch.float16, device=device)
    y = x.new_zeros(1, 1, requires_grad=True)
    torch_ops.nearest(x, y).distances.sum().backward()
    assert y.grad.item() == -3000


@pytest.mark.parametrize("in_dims", [(0, 0), (1, None), (None, 2)])
def test_vmap_of_a_gradient(device, in_dims):
    x, y = torch.randn(3, 3, 4, 2, device=device), torch.randn(3, 5, 2, device=device)
    clouds = [c[0] if d is None else c.movedim(0, d) for c, d in zip((x, y), in_dims, strict=True)]
    grads = torch.func.grad(lambda x, y: torch_ops.nearest(x, y, 2).distances.sum(), (0, 1))
    each = [
        grads(*(c[0 if d is None else i] for c, d in zip((x, y), in_dims, strict=True)))
        for i in range(3)
    ]
    expected = tuple(torch.stack(own) for own in zip(*each, strict=True))
    assert_close(torch.vmap(grads, in_dims)(*clouds), expected)


def test_autocast_gives_float32_as_for_cdist(device):
    x = torch.randn(4, 3, device=device)
    with torch.autocast(device, torch.bfloat16):
        found = torch_ops.nearest(x.bfloat16(), x)
        batched = torch.vmap(lambda own: torch_ops.nearest(own, x))(x.bfloat16()[None])
        assert_same_results([result[0] for result in batched], found)
        assert found.distances.dtype == torch.cdist(x.bfloat16(), x).dtype
    assert_same_results(found, torch_ops.nearest(x.bfloat16().float(), x))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: torch_ops.nearest(x, x, 5), "k must be from 0 to 4, the number of points in y"),
        (lambda x: torch_ops.nearest(x, x[..., :2]), r"must be \[..., n, width\]"),
        (lambda x: torch_ops.nearest(x[0, 0], x), r"must be \[..., n, width\]"),
        (lambda x: torch_ops.nearest(x, x[:2]), "batch dims of x and y must broadcast"),
        (lambda x: torch_ops.nearest(x, x.double()), "float64"),
        (lambda x: torch_ops.nearest(x.int(), x.int()), "int32"),
        (lambda x: torch_ops.nearest(x, x, 1, "cosine"), "metric must be one of l1, l2, dot"),
    ],
)
def test_bad_arguments_are_named(device, call, message):
    with pytest.raises(RuntimeError, match=f"gpuops::nearest: .*{message}"):
        call(torch.zeros(3, 4, 3, device=device))


@pytest.mark.cuda
@pytest.mark.parametrize(("queries", "points"), [(30_000, 30_000), (10, 3_000_000)])
def test_the_distances_are_never_stored(queries, points):
    x, y = torch.randn(queries, 3, device="cuda"), torch.randn(points, 3, device="cuda")
    assert peak_cuda_bytes(lambda: torch_ops.nearest(x, y, 8)) < queries * 8 * 12 + 1e6


@pytest.mark.cuda
@pytest.mark.large
def test_more_than_2_to_the_31_elements():
    require_memory("cuda", 8)
    y = torch.zeros(2**26 + 1, 32, dtype=torch.float16, device="cuda")
    y[-1] = 1
    assert torch_ops.nearest(y[-1:], y, 2).indices.tolist() == [[2**26, 0]]
    assert torch_ops.nearest(y, y[-2:]).indices[-2:].tolist() == [[0], [1]]
