"""Derivatives at infinities, NaN, huge values, ties and lazily negated views."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.catalog import all_examples, for_each
from support.compare import assert_same_bits
from support.compare import tensors_of as tensors_of_result
from support.extremes import (
    HUGE,
    INFINITE,
    ORDINARY,
    assert_jacobian,
    lazily_negated,
    limit_of_softmax,
    tensors_of,
)
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map

ops = torch.ops.gpuops

INF, NAN = math.inf, math.nan
EXTREMES = [*ORDINARY, *HUGE, *INFINITE]
layouts = st.sampled_from([torch.clone, lazily_negated])
dtypes = st.sampled_from([torch.bfloat16, torch.float32, torch.float64])
few = settings(max_examples=25)


def plain_logsumexp(x):
    return ops.logsumexp(x, -1)


def fused_logsumexp(x):
    return ops.broadcast_reduce(x, x.new_zeros(x.shape[-1]), "add", "logsumexp", -1)


both_logsumexps = pytest.mark.parametrize("logsumexp", [plain_logsumexp, fused_logsumexp])


def shares_of(terms, reduce):
    if reduce == "logsumexp":
        return limit_of_softmax(terms, -1)
    ties = terms == getattr(terms, reduce)(-1, keepdim=True)
    return ties.double() / ties.sum(-1, keepdim=True)


@both_logsumexps
@pytest.mark.parametrize("value", [300.0, 1e8, -1e9, 3e38, INF, -INF])
def test_logsumexp_of_equal_values(device, logsumexp, value):
    assert_jacobian(logsumexp, torch.full([2], value, device=device), torch.tensor([0.5, 0.5]))


@both_logsumexps
@few
@given(x=tensors_of([4], EXTREMES), layout=layouts, dtype=dtypes)
def test_logsumexp_at_any_magnitude(device, logsumexp, x, layout, dtype):
    x = x.to(device, dtype)
    assert_jacobian(logsumexp, layout(x), limit_of_softmax(x, 0))


@both_logsumexps
def test_an_unreachable_group_passes_on_zeros(device, logsumexp):
    def nested(x):
        return logsumexp(torch.stack([logsumexp(x[:2]), x[2]]))

    x = torch.tensor([-INF, -INF, 2], device=device)
    assert_jacobian(nested, x, torch.tensor([0.0, 0, 1]))
    assert not torch.autograd.functional.hessian(nested, x).any()


@both_logsumexps
def test_second_derivative_of_a_huge_logsumexp(device, logsumexp):
    hessian = torch.autograd.functional.hessian(logsumexp, torch.full([2], 1e8, device=device))
    assert hessian.tolist() == [[0.25, -0.25], [-0.25, 0.25]]


@both_logsumexps
def test_derivatives_of_a_logsumexp_of_nothing(device, logsumexp):
    x = torch.zeros(3, 0, device=device)
    assert torch.func.jvp(logsumexp, (x,), (x,))[1].shape == (3,)
    assert torch.func.grad(lambda x: logsumexp(x).sum())(x).shape == x.shape


@pytest.mark.parametrize(("states", "batch"), [(4, 1), (130, 70)])
def test_forward_algorithm_with_forbidden_transitions(device, states, batch):
    def log_likelihood(step, transitions, start):
        for _ in range(2):
            start = step(start, transitions)
        return start.logsumexp(-1).sum()

    def gradient(step, transitions):
        start = transitions[:1].detach().expand(batch, -1)
        return torch.func.grad(log_likelihood, 1)(step, transitions, start)

    def fused(scores, transitions):
        return ops.broadcast_reduce(scores[:, :, None], transitions, "add", "logsumexp", 1)

    allowed = torch.ones(states, states, device=device).triu().tril(1).bool()
    transitions = torch.randn(states, states, device=device) - 1000
    expected = gradient(
        lambda scores, each: (scores[:, :, None] + each).logsumexp(1),
        transitions.double().where(allowed, -1e30),
    )
    # Scores near -3000 are themselves rounded to 2e-4.
    actual = gradient(fused, transitions.where(allowed, -INF))
    assert_close(actual, expected.float(), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("name", ["amax", "amin", "max", "min"])
@few
@given(x=tensors_of([4], [*EXTREMES, NAN]), layout=layouts, dtype=dtypes)
def test_extremes_as_in_pytorch(device, name, x, layout, dtype):
    x = x.to(device, dtype)
    expected = torch.autograd.functional.jacobian(getattr(torch, name), x.double())
    assert_jacobian(getattr(ops, name), layout(x), expected)


def test_max_under_vmap_gives_a_nan_its_gradient(device):
    assert_jacobian(ops.max, torch.tensor([1, NAN, 2], device=device), torch.tensor([0.0, 1, 0]))


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min", "sort"])
@few
@given(x=tensors_of([2, 3], [*EXTREMES, NAN]), layout=layouts)
def test_sums_selections_and_sorts_as_in_pytorch(device, name, x, layout):
    def call(namespace, x, **options):
        return tensors_of_result(getattr(namespace, name)(x, dim=1, **options))[0]

    options = {"stable": True} if name == "sort" else {}
    expected = torch.autograd.functional.jacobian(lambda x: call(torch, x, **options), x)
    assert_jacobian(lambda x: call(ops, x), layout(x.to(device, torch.float32)), expected)


@pytest.mark.parametrize("reduce", ["amax", "amin", "logsumexp"])
@pytest.mark.parametrize("op", ["add", "mul"])
@few
@given(x=tensors_of([3], [1.0, 2.0, 2.0**24, INF]), layout=layouts)
def test_a_losing_infinite_term_passes_nothing_on(device, reduce, op, x, layout):
    x = torch.cat([x.new_ones(1), x]) * (1 if reduce == "amin" else -1)
    other, weight = torch.full_like(x, 2.0), torch.tensor([1.0, 2, 1, 0.5], dtype=x.dtype)
    unweighted = getattr(torch, op)(x, other)
    shares = shares_of(weight * unweighted, reduce)
    x, other, weight = (each.to(device, torch.float32) for each in (x, other, weight))

    lhs = layout(x)

    def call(other, weight):
        return ops.broadcast_reduce(lhs, other, op, reduce, 0, weight=weight)

    slope = weight.cpu() * (x.cpu() if op == "mul" else 1)
    assert_jacobian(lambda w: call(other, w), weight, (shares * unweighted).nan_to_num())
    assert_jacobian(lambda y: call(y, weight), other, (shares * slope).nan_to_num())


@pytest.mark.parametrize("op", ["mul", "squared_diff"])
def test_losing_infinite_terms_of_a_large_product(device, op):
    def gradient(call, far):
        x = torch.cat([lhs, lhs.new_full([70, 1, 1], far)], -1)
        return torch.func.grad(lambda y: call(x, y).sum())(rhs)

    def by_pytorch(x, y):
        return (x * y if op == "mul" else (x - y).square()).amin(-1)

    lhs, rhs = torch.rand(70, 1, 40, device=device), 1 + torch.rand(90, 41, device=device)
    ours = gradient(lambda x, y: ops.broadcast_reduce(x, y, op, "amin", -1), INF)
    assert_close(ours, gradient(by_pytorch, 1e6))


def test_a_losing_infinite_square_passes_nothing_on(device):
    x = torch.tensor([3, -INF], device=device)
    assert_jacobian(lambda x: ops.reduce(x, "amin", map="square"), x, torch.tensor([6.0, 0]))


@for_each(all_examples())
def test_lazily_negated_arguments_change_nothing(device, example):
    def results_and_gradients(layout):
        torch.manual_seed(1)
        leaves = example.arguments(device, training=True)
        given = tree_map(lambda x: layout(x) if x.is_floating_point() else x, leaves)
        results = [each for each in tree_leaves(example.call(*given)) if each is not None]
        if outputs := [each.sum() for each in results if each.requires_grad]:
            results += torch.autograd.grad(
                outputs, [x for x in tree_leaves(leaves) if x.requires_grad]
            )
        return [each.resolve_neg() for each in results + example.written(given)]

    expected = results_and_gradients(torch.clone)
    for pair in zip(results_and_gradients(lazily_negated), expected, strict=True):
        assert_same_bits(*pair)


@pytest.mark.parametrize("name", ["multi_dot", "multi_mm"])
def test_gradients_reach_a_conjugated_tensor(device, name):
    z = torch.randn(3, 3, dtype=torch.complex128, device=device, requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda z: getattr(ops, name)([z.conj().imag, z.real], [z.real, z.conj().imag])[0],
        z,
        check_forward_ad=True,
    )


def test_an_infinite_factor_reaches_only_the_elements_that_count(device):
    def tensor(*values):
        return torch.tensor(values, device=device)

    def nested(x):
        return ops.amin(ops.reduce(x.view(2, 2), "logsumexp", 1, map="square"))

    assert torch.func.grad(lambda x: ops.min(x).sqrt())(tensor(0.0, 2)).tolist() == [INF, 0]
    assert torch.func.grad(nested)(tensor(INF, 1, 1, 2))[:2].tolist() == [0, 0]
    assert_jacobian(ops.prod, tensor(INF, 2), tensor(2, INF))
