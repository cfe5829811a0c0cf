"""Calls beyond PyTorch's samples: any layout and index, known answers, and what is declined."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.compare import assert_same_bits
from support.execution import assert_device_assertion, capture, forbid_host_sync
from support.layouts import LAYOUTS, WRITABLE_LAYOUTS
from support.scatter import skewed
from torch.nn import functional
from torch.testing import assert_close

import torch_ops

shapes = st.lists(st.integers(1, 5), min_size=1, max_size=4)
few = settings(max_examples=150)


def assert_as_stock(call, *, is_taken=None):
    expected = call()
    with torch_ops.enable() as switch:
        actual = call()
    assert_close(actual, expected, check_stride=True, equal_nan=True)
    assert switch.report().is_repeatable, switch.report()
    assert is_taken in (None, bool(switch.report().taken))


def values(device, *shape):
    return torch.randn(shape, dtype=torch.float64).to(device)


@few
@given(
    shape=shapes,
    reduce=st.sampled_from(["sum", "prod", "mean", "amax", "amin"]),
    include_self=st.booleans(),
    of_self=st.sampled_from(WRITABLE_LAYOUTS),
    of_src=st.sampled_from(LAYOUTS),
    data=st.data(),
)
def test_any_scatter(device, shape, reduce, include_self, of_self, of_src, data):
    """The index is constant along some dims, and covers only a corner along some."""
    dim = data.draw(st.integers(-len(shape), len(shape) - 1))
    covered = [data.draw(st.sampled_from([size, size, max(size - 1, 1)])) for size in shape]
    covered[dim] = data.draw(st.integers(2, 9))
    varying = [data.draw(st.sampled_from([1, 1, size])) for size in covered]
    varying[dim] = covered[dim]
    index = torch.randint(shape[dim], varying).to(device).expand(covered)
    start = values(device, *shape)
    src = of_src(values(device, *(size + data.draw(st.integers(0, 1)) for size in covered)))
    assert_as_stock(
        lambda: of_self(start).scatter_reduce_(dim, index, src, reduce, include_self=include_self),
        is_taken=True,
    )


@few
@given(shape=shapes, layout=st.sampled_from(WRITABLE_LAYOUTS), data=st.data())
def test_any_index_put(device, shape, layout, data):
    """Several indices that broadcast, next to each other or not, negative, or on the host."""

    def index_of(size):
        kind = data.draw(st.sampled_from([None, [], [3], [2, 1], [2, 3], "mask"]))
        if kind == "mask":
            return (torch.arange(size) == size - 1).to(device)
        place = data.draw(st.sampled_from([device, "cpu"]))
        return None if kind is None else torch.randint(-size, size, kind).to(place)

    indices = [index_of(size) for size in shape]
    indices[-1] = torch.randint(-shape[-1], shape[-1], [3]).to(device)
    start = values(device, *shape)
    selected = torch.ops.aten.index(start, indices).shape
    added = values(device, *selected[data.draw(st.integers(0, len(selected))) :]).expand(selected)
    assert_as_stock(
        lambda: torch.ops.aten.index_put_(layout(start), indices, added, True), is_taken=True
    )


@pytest.mark.parametrize("dim", [0, 1, 2])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_index_add_with_alpha(device, dim, dtype):
    start, source = (torch.randn(6, 6, 6, dtype=dtype).to(device) for _ in range(2))
    index = skewed(6, 6, device).int()
    for alpha in (-0.5, 2j) if dtype.is_complex else (-0.5,):
        assert_as_stock(lambda a=alpha: start.index_add(dim, index, source, alpha=a), is_taken=True)


def test_half_sums_are_rounded_once(device):
    index, ones = (
        torch.zeros(5000, dtype=torch.long, device=device),
        torch.ones(5000, device=device),
    )
    out = torch.zeros(1, dtype=torch.float16, device=device)
    with torch_ops.enable():
        assert out.index_add(0, index, ones.half()).item() == 5000
        assert out.scatter_add(0, index, ones.half()).item() == 5000
        assert out.index_put((index,), ones.half(), accumulate=True).item() == 5000
        assert (out + 3001).scatter_reduce(0, index[:2999], ones.half(), "mean").item() == 2


def test_a_half_product_is_rounded_only_at_the_end(device):
    start = torch.tensor([0, 2**-10], dtype=torch.float16, device=device)
    index = torch.tensor([0, 0, 1, 1], device=device)
    with torch_ops.enable():
        out = start.scatter_reduce(0, index, start.new_full([4], 512), "prod")
    assert out.tolist() == [0, 256]


@pytest.mark.parametrize("reduce", ["prod", "mean", "amax", "amin"])
def test_a_rows_own_value_counts_once_among_many(device, reduce):
    start, source = 3 * values(device, 20, 40), 1 + values(device, 5000, 40) / 100
    index = skewed(19, len(source), device)
    assert_as_stock(lambda: start.index_reduce(0, index, source, reduce), is_taken=True)


def test_a_bag_scales_by_the_right_counts(device):
    table = torch.zeros(4, 1, device=device, requires_grad=True)
    ids = torch.tensor([[1, 1, 3]], device=device)
    with torch_ops.enable():
        functional.embedding_bag(ids, table, mode="sum", scale_grad_by_freq=True).sum().backward()
    assert table.grad.flatten().tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_bags_that_are_empty_or_all_padding(device, mode):
    table = values(device, 5, 3).requires_grad_()
    ids, offsets = (torch.tensor(x, device=device) for x in ([2, 2, 0, 1, 4, 2, 4], [0, 2, 2, 6]))

    def gradient():
        out = functional.embedding_bag(ids, table, offsets, mode=mode, padding_idx=2)
        return torch.autograd.grad(out, table, out + 1)

    assert_as_stock(gradient, is_taken=True)


def test_every_backward_repeats(device):
    x = torch.randn(50, 8, device=device, requires_grad=True)
    index = skewed(50, 40_000, device)
    grad = torch.randn(len(index), 8, device=device)
    for select in (
        lambda: x[index],
        lambda: x[index, index % 8][:, None] * grad,
        lambda: x.index_select(0, index),
        lambda: x.gather(0, index.view(-1, 8)),
        lambda: functional.embedding(index, x),
        lambda: functional.embedding_bag(index.view(-1, 4), x, mode="max"),
    ):
        out = select()
        with torch_ops.enable() as switch:
            runs = [
                torch.autograd.grad(out, x, grad[: len(out)], retain_graph=True) for _ in range(4)
            ]
        assert sum(each.times for each in switch.report().taken) == 4
        for (run,) in runs:
            assert_same_bits(run, runs[0][0])


def test_a_bad_index_on_the_cpu_gets_pytorchs_error_and_writes_nothing():
    x, index = torch.zeros(3, 3), torch.tensor([[3, 0, 0], [0, 0, 0]])
    for call in (
        lambda: x.clone().index_add_(0, index[0], x),
        lambda: x.clone().scatter_add_(1, index, x),
        lambda: x.clone().index_put_((index[1], index[0]), x[0], accumulate=True),
        lambda: x.clone().index_add_(0, -index[0], x),
    ):
        with pytest.raises((IndexError, RuntimeError)) as expected:
            call()
        with torch_ops.enable(), pytest.raises(expected.type) as actual:
            call()
        assert str(actual.value) == str(expected.value)


@pytest.mark.cuda
def test_a_bad_index_on_cuda_does_not_reach_the_next_row():
    setup = "torch_ops.enable(); x = torch.zeros(3, 3).cuda(); i = torch.eye(3).long().cuda() * 3"
    assert_device_assertion(setup, "x.scatter_add(1, i[:2], x)")


def test_an_overlap_is_left_to_pytorch(device):
    x, index = torch.ones(4, 2, device=device), torch.tensor([0, 0], device=device)
    with torch_ops.enable() as switch, pytest.raises(RuntimeError, match="single memory location"):
        x.index_add_(0, index, x[:2])
    assert not switch.report().is_repeatable
    assert "overlap" in str(switch.report())


def test_autocast_and_subclasses_are_as_without_the_switch(device):
    class Marked(torch.Tensor):
        pass

    x, index = torch.ones(3, 2, device=device), torch.tensor([0, 0, 2], device=device)

    def call():
        with torch.autocast(device, torch.bfloat16), torch.inference_mode():
            return x.as_subclass(Marked).index_add(0, index, x), x.bfloat16().sum(1)

    assert_as_stock(call, is_taken=True)
    with torch_ops.enable():
        assert type(call()[0]) is Marked


@pytest.mark.cuda
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_large_gathers_reductions_sorts_and_selections(dtype):
    x = torch.randn(70_000, 4, 32).to("cuda", dtype)
    index = skewed(len(x), 80_000, "cuda")
    for call, is_taken in [
        (lambda: x.index_select(0, index), True),
        (lambda: (x[index], x[index - len(x)]), True),
        (lambda: (x[x[:, 0, 0] > -9], x[:, index[:4] % 4]), False),
        (lambda: x.gather(0, index[:, None, None].expand(-1, 4, 32)), True),
        (lambda: x.gather(0, index[:, None, None].expand(-1, 4, 31)), False),
        (lambda: (x.sum(-1), x.mean(2, keepdim=True), x.amax(-1), x.amin(2)), True),
        (lambda: (x.sum(-1, dtype=torch.float64), x.mean(), x.sum(0), x.mT.sum(1)), False),
        (lambda: tuple(x.sort(stable=True, descending=True)), True),
        (lambda: tuple(x.sort(dim=1, stable=True)), False),
        (lambda: (x.topk(3).values, x.gather(2, x.topk(5, largest=False).indices)), True),
        (lambda: x.topk(2, dim=1).values, False),
    ]:
        assert_as_stock(call, is_taken=is_taken)
        with torch.autocast("cuda"):
            assert_as_stock(call)


@pytest.mark.cuda
@pytest.mark.sanitize
def test_nothing_waits_for_the_gpu():
    x, index = torch.randn(9000, 4, device="cuda"), torch.randint(9000, [9000, 4], device="cuda")

    def call():
        return (
            x.scatter_add(0, index, x),
            x.scatter_reduce(0, index, x, "prod"),
            x.index_reduce(0, index[:, 0], x, "mean"),
            x.index_put((index - 9000, index % 4), x, accumulate=True),
        )

    assert_as_stock(call, is_taken=True)
    with torch_ops.enable(), forbid_host_sync():
        call()


@pytest.mark.cuda
def test_in_a_cuda_graph():
    x, index = torch.randn(9000, 4, device="cuda"), torch.randint(9000, [9000, 4], device="cuda")
    with torch_ops.enable():
        graph, result = capture(lambda: x.scatter_add(0, index, x))
        index.random_(50)
        graph.replay()
        assert_same_bits(result, x.scatter_add(0, index, x))
