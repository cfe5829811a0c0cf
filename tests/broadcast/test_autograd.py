"""Double backward and forward mode. test_values.py has the first derivatives."""

import pytest
import torch
from support.broadcast import FOLDS, INDEXERS, Case, assert_each, every_op, pairwise, varied
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.testing import assert_close

SMALL = Case((2, 1, 3), (2, 3), (2,), dtype=torch.float64)


def every_reducer_with(op):
    plain = varied([SMALL], op=[op])
    return plain + varied(plain, reduce=FOLDS, weight=[None, (2, 1)])


def smooth_leaves(case, device):
    """Away from ties and from zero."""
    return case.leaves([x + torch.rand_like(x) / 100 for x in case.operands(device)])


@every_op
def test_gradcheck(device, op):
    def test(case):
        leaves = smooth_leaves(case, device)
        assert gradcheck(case.run, leaves, check_forward_ad=True, fast_mode=True)

    assert_each(every_reducer_with(op), test)


@every_op
def test_gradgradcheck(device, op):
    def test(case):
        leaves = smooth_leaves(case, device)
        assert gradgradcheck(case.run, leaves, check_fwd_over_rev=True, fast_mode=True)

    assert_each(every_reducer_with(op), test)


@every_op
def test_tangents_follow_pytorch_at_ties(device, op):
    def test(case):
        with forward_ad.dual_level():
            duals = [forward_ad.make_dual(x, torch.randn_like(x)) for x in case.operands(device)]
            results = case.run(*duals), case.eager(*duals)
            assert_close(*(forward_ad.unpack_dual(result).tangent for result in results))

    assert_each(varied(every_reducer_with(op), ties=[True]), test)


@pytest.mark.parametrize("reduce", ["mean", "logsumexp"])
def test_second_derivatives_of_many_terms(device, reduce):
    """More than one block of them."""
    (case,) = varied([pairwise(110, 100, 100, dtype=torch.float64)], reduce=[reduce])
    leaves = case.leaves([x / 4 for x in case.operands(device)])

    def second_derivatives(function):
        first = torch.autograd.grad(function(*leaves).sin().sum(), leaves, create_graph=True)
        return torch.autograd.grad(sum(each.square().sum() for each in first), leaves)

    assert_close(second_derivatives(case.run), second_derivatives(case.eager))


def test_one_tensor_as_both_operands(device):
    case = pairwise(20, 20, 17, op="squared_diff")
    x = torch.randn(20, 17, dtype=torch.float64, device=device, requires_grad=True)
    results = (function(x[:, None], x).sin().sum() for function in (case.run, case.eager))
    assert_close(*(torch.autograd.grad(result, x) for result in results))


def test_indices_have_no_gradient(device):
    for case in varied([SMALL], reduce=INDEXERS):
        assert not case.run(*smooth_leaves(case, device)).requires_grad


@pytest.mark.parametrize("reduce", [None, "sum"])
def test_backward_notices_a_changed_operand(device, reduce):
    (case,) = varied([SMALL], reduce=[reduce])
    lhs, rhs = case.operands(device)
    result = case.run(lhs.requires_grad_(), rhs)
    rhs.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()
