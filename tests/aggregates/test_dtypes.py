"""multi_dot keeps its float32 sums, and takes items of any floating dtypes."""

import itertools

import pytest
import torch
from support.compare import FLOAT_DTYPES, HALF_DTYPES, assert_same_bits
from torch.testing import assert_close

ops = torch.ops.gpuops


@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_clipping_a_large_half_precision_gradient(device, dtype):
    parameter = torch.zeros(4, dtype=dtype, device=device)
    grads = [torch.full_like(parameter, 512)]
    norms = ops.multi_dot(grads, grads).sqrt()
    assert (norms.dtype, norms.item()) == (torch.float32, 1024)
    ops.multi_axpy_([parameter], grads, -1 / norms.clamp(min=1))
    assert parameter.tolist() == [-0.5] * 4


@pytest.mark.parametrize("length", [5, 50_000])
@pytest.mark.parametrize("dtype", FLOAT_DTYPES[:3], ids=str)
def test_dtype_rounds_the_sum_once(device, dtype, length):
    xs = [torch.randn(length, dtype=each, device=device) for each in FLOAT_DTYPES[:3]]
    assert_same_bits(ops.multi_dot(xs, xs, dtype=dtype), ops.multi_dot(xs, xs).to(dtype))


def test_float64_is_summed_in_float64(device):
    xs = [torch.tensor([2.0**20, 1], device=device)]
    assert ops.multi_dot(xs, xs, dtype=torch.float64).item() == 2**40 + 1


@pytest.mark.parametrize("dtypes", [FLOAT_DTYPES[:3], FLOAT_DTYPES], ids=["narrow", "all"])
def test_mixed_dtypes(device, dtypes):
    def leaf(dtype):
        return torch.randint(-9, 9, [9000], dtype=dtype, device=device).requires_grad_()

    pairs = [(leaf(x), leaf(y)) for x, y in itertools.product(dtypes, repeat=2)]
    dots = ops.multi_dot(*zip(*pairs, strict=True))
    assert dots.dtype == dtypes[-1]
    assert dots.tolist() == [(x.double() @ y.double()).item() for x, y in pairs]
    dots.sum().backward()
    for x, y in pairs:
        assert_close((x.grad, y.grad), (y.to(x.dtype), x.to(y.dtype)), rtol=0, atol=0)


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_scale_beyond_float16_gives_a_finite_gradient(device, create_graph):
    x = torch.full([3], 2.0**-10, dtype=torch.float16, device=device, requires_grad=True)
    loss = ops.multi_dot([x], [x.detach()]).sum() * 2.0**20
    assert torch.autograd.grad(loss, x, create_graph=create_graph)[0].tolist() == [1024] * 3


def test_dtype_under_vmap(device):
    x = torch.full([2, 3], 300, dtype=torch.float16, device=device)
    assert torch.vmap(lambda x: ops.multi_dot([x], [x]))(x).tolist() == [[270_000]] * 2
    assert torch.vmap(lambda x: ops.multi_dot([x], [x], dtype=x.dtype))(x).dtype == x.dtype


def test_dtype_must_be_floating(device):
    xs = [torch.ones(3, device=device)]
    with pytest.raises(RuntimeError, match=r"multi_dot: dtype must be float16, .* but is int64"):
        ops.multi_dot(xs, xs, dtype=torch.int64)


def test_the_cpu_needs_no_temporary_of_an_items_size():
    x = torch.ones(2000, 3000, dtype=torch.bfloat16).t()
    with torch.profiler.profile(profile_memory=True) as profile:
        assert ops.multi_dot([x], [x]).item() == x.numel()
    assert max(event.self_cpu_memory_usage for event in profile.events()) <= 1 << 20
