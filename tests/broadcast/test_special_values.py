"""Ties, NaN and infinities."""

import itertools

import torch
from support.broadcast import (
    FOLDS,
    OPS,
    REDUCERS,
    REDUCTION_PATHS,
    Case,
    affordable,
    assert_each,
    check,
    check_each,
    every_op,
    every_reducer,
    ops,
    pairwise,
    varied,
)
from support.compare import assert_same_bits

SPECIAL = [torch.nan, torch.inf, -torch.inf, 0.0, -0.0, 1.0, -2.0]


def test_maximum_and_minimum_give_half_to_each_side_of_a_tie(device):
    lhs, rhs = torch.tensor([[1.0, 2.0, 3.0], [2.0, 2.0, 2.0]], device=device)
    for op, of_lhs in [("maximum", [0, 0.5, 1]), ("minimum", [1, 0.5, 0])]:
        _, *grads = Case((3,), (3,), op=op).result_and_gradients([lhs, rhs], torch.ones_like(lhs))
        assert [grad.tolist() for grad in grads] == [of_lhs, of_lhs[::-1]]


@every_op
def test_ties(device, op):
    cases = [Case((9, 8), (8,), op=op, ties=True)]
    cases += varied([pairwise(16, 17, 18, op=op, ties=True)], reduce=REDUCERS)
    check_each(varied(cases, dtype=[torch.bfloat16, torch.float32]), device)


def test_ties_are_judged_before_rounding(device):
    lhs = torch.tensor([256.0, 256.0], dtype=torch.bfloat16, device=device)
    rhs = torch.tensor([0.25, 0.5], dtype=torch.bfloat16, device=device)
    case = Case((2,), (2,), (0,), "amax", "add")
    assert case.result_and_gradients([lhs, rhs], lhs.new_ones([]))[1].tolist() == [0, 1]
    assert ops.broadcast_reduce(lhs, rhs, "add", "argmax", 0).item() == 1


def test_every_pair_of_special_values(device):
    pairs = torch.tensor(list(itertools.product(SPECIAL, repeat=2)), device=device)
    cases = [Case((len(pairs),), (len(pairs),))]
    cases = varied(cases, op=OPS, dtype=[torch.float16, torch.float32, torch.float64])
    assert_each(cases, lambda case: check(case, pairs.to(case.dtype).unbind(1)))


@every_reducer
def test_special_terms_reach_only_their_own_results_and_gradients(device, reduce):
    def test(case):
        for value in SPECIAL[:3]:
            lhs, *others = case.operands(device)
            lhs.view(-1)[[lhs.numel() // 2, -2, -1]] = value
            check(case, [lhs, *others])

    paths = affordable(REDUCTION_PATHS.values(), device)
    assert_each(varied(paths[::4] if device == "cpu" else paths, reduce=[reduce], op=["add"]), test)


def test_all_terms_minus_infinity(device):
    """As for an unreachable state of a Viterbi step."""

    def test(case):
        lhs, rhs = case.operands(device)
        check(case, [lhs.fill_(-torch.inf), rhs])

    paths = [REDUCTION_PATHS[name] for name in ("wide tiles, split", "split rows", "split columns")]
    assert_each(varied(paths, reduce=[*FOLDS[2:], "argmax"], op=["add"]), test)


def test_logsumexp_does_not_overflow(device):
    x = torch.tensor([[1e4, 1e4], [-1e4, -1e4]], device=device)
    torch.testing.assert_close(
        ops.broadcast_reduce(x, x, "add", "logsumexp", 1), (x + x).logsumexp(1)
    )


def test_a_sum_of_negative_zeros_is_positive(device):
    zeros = torch.zeros(20, 1, 5, device=device)
    result = ops.broadcast_reduce(zeros, -torch.ones(20, 5, device=device), "mul", "sum", 2)
    assert_same_bits(result, torch.zeros_like(result))
