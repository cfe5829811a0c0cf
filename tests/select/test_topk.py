"""topk is the start of a stable sort, in every strategy and for any keys."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.compare import assert_same_results
from support.layouts import LAYOUTS, misaligned
from support.memory import peak_cuda_bytes, require_memory
from support.select import DTYPES, PATTERNS, STRATEGIES, check_topk, keys_of

import torch_ops

each_strategy = pytest.mark.parametrize("strategy", STRATEGIES)
ONE_OF_EACH_SIZE = (torch.int8, torch.bfloat16, torch.float32, torch.int64)


@pytest.mark.parametrize(
    ("keys", "k", "indices"),
    [
        ([3.0, 2, 3, 2, 1, 1], 2, [0, 2]),
        ([torch.nan] * 5, 3, [0, 1, 2]),
        ([1.0, -torch.nan, torch.inf, torch.nan], 3, [1, 3, 2]),
        ([-0.0, 0.0, -0.0], 2, [0, 1]),
    ],
)
def test_ties_go_to_the_lowest_index_and_nan_is_largest(device, keys, k, indices):
    assert torch_ops.topk(torch.tensor(keys, device=device), k).indices.tolist() == indices


@each_strategy
def test_each_shape_reaches_its_strategy(strategy):
    *shape, k = STRATEGIES[strategy]
    assert torch_ops.plans(torch_ops.topk, torch.empty(shape), k)[0].strategy == strategy


@each_strategy
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_and_pattern(device, strategy, dtype):
    *shape, k = STRATEGIES[strategy]
    if device == "cpu":  # It has one strategy.
        shape[1] = min(shape[1], 3000)
    for pattern in PATTERNS:
        for largest in (True, False):
            check_topk(keys_of(shape, dtype, device, pattern), k, largest=largest)


@each_strategy
@pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE, ids=str)
@pytest.mark.sanitize
def test_every_layout_and_dim(device, strategy, dtype):
    slices, length, k = STRATEGIES[strategy]
    keys = keys_of((slices, length + 1), dtype, device, "normal")
    for layout in LAYOUTS:
        check_topk(layout(keys), k, index_dtype=torch.int32)
    check_topk(keys[:2].t().expand(2, -1, -1).contiguous(), k, dim=1)


@pytest.mark.parametrize(
    ("slices", "length", "k"),
    [
        *((9, edge + over, 3) for edge in (4, 16, 64, 256, 1024) for over in (-1, 0, 1)),
        *((9, 1000, k) for k in (32, 33, 48, 49, 249, 250)),
        *((2, length, 20) for length in (16_384, 16_385)),
        *((slices, 20_000, 3) for slices in (395, 396)),
        *((2, 70_000, k) for k in (1, 512, 513, 2048, 2049, 34_999, 35_000, 70_000)),
        *((2, length, 2049) for length in (24_575, 24_576)),
        (400, 40_000, 2048),
        (1, 3_000_000, 1),
        (1, 3_000_000, 100_000),
    ],
)
@pytest.mark.cuda
def test_either_side_of_each_threshold(slices, length, k):
    for dtype in ONE_OF_EACH_SIZE:
        for pattern in ("any bits", "rising", "mostly lowest"):
            keys = keys_of((slices, length), dtype, "cuda", pattern)
            check_topk(keys, k)
            check_topk(misaligned(keys), k, largest=False)


@given(data=st.data())
def test_any_call(device, data):
    shape = data.draw(st.lists(st.integers(0, 5), min_size=1, max_size=3))
    dim = data.draw(st.integers(-len(shape), len(shape) - 1))
    longest = 100_000 if device == "cuda" else 300
    shape[dim] = data.draw(st.integers(0, 70) | st.integers(0, 3000) | st.integers(0, longest))
    k = data.draw(st.integers(0, min(shape[dim], 60)) | st.integers(0, shape[dim]))
    dtype, pattern, layout = (data.draw(st.sampled_from(s)) for s in (DTYPES, PATTERNS, LAYOUTS))
    check_topk(layout(keys_of(shape, dtype, device, pattern)), k, dim, data.draw(st.booleans()))


def test_more_dims_than_a_layout_holds(device):
    keys = keys_of([3] * 10, torch.float32, device)[(slice(2),) * 10]
    check_topk(keys, 1, 4, index_dtype=torch.int16)


def test_samples_match_pytorch(device):
    from torch.testing._internal.common_methods_invocations import op_db  # takes seconds

    (info,) = (info for info in op_db if info.name == "topk")
    for sample in info.sample_inputs(device, torch.float32):
        expected = torch.topk(sample.input, *sample.args)
        assert_same_results(torch_ops.topk(sample.input, *sample.args[:3]), expected)


@pytest.mark.parametrize("dim", [0, -1])
def test_derivatives(device, dim):
    x = torch.randn(5, 6, dtype=torch.float64, device=device, requires_grad=True)

    def best(x):
        return torch_ops.topk(x, 3, dim, index_dtype=torch.int32).values

    assert torch.autograd.gradcheck(best, x, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(best, x, check_fwd_over_rev=True)


def test_the_gradient_of_a_tie_goes_to_the_chosen_and_a_scalar_has_one(device):
    x = torch.tensor([3.0, 1, 3, 3], device=device)
    assert torch.func.grad(lambda x: torch_ops.topk(x, 2).values.sum())(x).tolist() == [1, 0, 1, 0]
    assert torch.func.grad(lambda x: torch_ops.topk(x, 1).values)(x[0]) == 1


@pytest.mark.parametrize(("shape", "dim"), [((4, 5, 6), 0), ((4, 5, 6), -1), ((4,), 0)])
def test_vmap(device, shape, dim):
    x = torch.randn(shape, device=device)
    found = torch.vmap(lambda x: tuple(torch_ops.topk(x, 1, dim)), in_dims=-1)(x)
    each = [torch_ops.topk(sample, 1, dim) for sample in x.unbind(-1)]
    assert_same_results(found, [torch.stack(results) for results in zip(*each, strict=True)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: torch_ops.topk(x, 4), "k must be from 0 to 3, the size of dim -1 .* but is 4"),
        (lambda x: torch_ops.topk(x, -1), "k must be from 0 to 3"),
        (lambda x: torch_ops.topk(x, 1, 2), "dim must be from -2 to 1"),
        (lambda x: torch_ops.topk(x.cfloat(), 1), "complex64"),
        (lambda x: torch_ops.topk(x, 1, index_dtype=torch.uint8), "index_dtype must be"),
        (lambda x: torch_ops.topk(x[0, 0].expand(2**31), 1), "at most 2147483647"),
        (lambda x: torch_ops.topk(x[0, 0].expand(2**16), 1, index_dtype=torch.int16), "too small"),
    ],
)
def test_bad_arguments_are_named(device, call, message):
    with pytest.raises((RuntimeError, IndexError), match=f"gpuops::topk: .*{message}"):
        call(torch.zeros(2, 3, device=device))


@pytest.mark.cuda
@pytest.mark.parametrize(("slices", "length"), [(1, 1 << 24), (64, 1 << 18), (4096, 1 << 12)])
def test_workspace_is_a_small_share_of_the_input(slices, length):
    keys = torch.randn(slices, length, device="cuda")
    assert peak_cuda_bytes(lambda: torch_ops.topk(keys, 50)) < keys.nbytes / 20


@pytest.mark.cuda
@pytest.mark.large
@pytest.mark.parametrize(
    ("slices", "length", "k"),
    [(2**25 + 1, 128, 2), (2**16 + 1, 2**16, 3), (2, 2**31 - 1, 3), (2, 2**31 - 1, 3000)],
)
def test_more_than_2_to_the_32_elements(slices, length, k):
    require_memory("cuda", 12)
    keys = torch.zeros(slices, length, dtype=torch.int8, device="cuda")
    keys[-1, -1] = 1
    indices = torch_ops.topk(keys, k).indices
    assert indices[0].tolist() == list(range(k))
    assert indices[-1].tolist() == [length - 1, *range(k - 1)]
