"""`torch_ops.plan_reduce`, which needs no GPU."""

import dataclasses

import pytest
import torch
from support.layouts import transposed
from support.reduce import FOLDS
from support.reduce_cases import PATHS, STRATEGIES, Case, assert_each, lengths_up_to, varied

from torch_ops import plan_reduce


def meta(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="meta")


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_listed_cases_reach_their_strategy(strategy):
    def test(case):
        assert case.plan().strategy == strategy

    assert_each(STRATEGIES[strategy], test)


@pytest.mark.parametrize("dtype", [torch.int8, torch.bfloat16, torch.float32], ids=str)
def test_thresholds_between_strategies(dtype):
    piece = 128 // dtype.itemsize
    lengths = {4: "elementwise", 5: "short_rows", piece - 1: "short_rows", piece: "rows"}
    assert {n: plan_reduce(meta(10_000, n, dtype=dtype), 1).strategy for n in lengths} == lengths
    heights = {4: "elementwise", 5: "columns"}
    assert {n: plan_reduce(meta(n, 10_000, dtype=dtype), 0).strategy for n in heights} == heights


def test_a_whole_tensor_takes_one_launch_when_small_and_two_when_large():
    small, large = plan_reduce(meta(2048), None), plan_reduce(meta(2**28), None)
    assert (small.stages, small.grid, small.splits, small.workspace_bytes) == (1, (1,), 1, 0)
    assert (large.stages, large.grid) == (2, (large.splits, 1))
    assert large.workspace_bytes >= 4 * large.splits > 4


@pytest.mark.parametrize(("shape", "dim"), [((4, 2**22), 1), ((2**20, 64), 0)], ids=str)
def test_splits_overrides_the_plan(shape, dim):
    whole = plan_reduce(meta(*shape), dim, splits=1)
    assert (whole.splits, whole.stages, whole.workspace_bytes) == (1, 1, 0)
    for splits in (2, 5, 64, 100):
        plan = plan_reduce(meta(*shape), dim, splits=splits)
        assert splits // 2 <= plan.splits <= splits
        assert plan.stages == (2 if plan.splits > 1 else 1)


def test_stages_grid_and_workspace_agree():
    def test(case):
        plan = case.plan()
        assert len(plan.grid) == plan.stages
        assert all(blocks > 0 for blocks in plan.grid)
        assert (plan.workspace_bytes > 0) == (plan.stages > 1)
        assert 1 <= plan.splits <= (case.splits or plan.splits)

    assert_each(varied(PATHS[:-1], op=FOLDS, splits=[None, 1, 7]), test)


@pytest.mark.parametrize("elements", [2**22, 2**26, 2**33])
def test_workspace_is_under_one_percent_and_4_mb(elements):
    def test(case):
        input_bytes = case.outputs * case.length * case.dtype.itemsize
        assert case.plan().workspace_bytes <= input_bytes / 100 + 4e6

    cases = []
    for length in lengths_up_to(2**20)[::3]:
        others = elements // length
        cases += [Case((others, length), (1,)), Case((length, others), (0,))]
        cases += [Case((length, others // 49 + 1, 49), (0, 2))]
        cases += [Case((length, others), (0, 1), transposed)]
    choices = {"op": ["sum", "logsumexp", "argmax"], "dtype": [torch.int8, torch.bfloat16]}
    assert_each(varied(cases, **choices), test)


def test_no_outputs_need_no_launch():
    plan = plan_reduce(meta(0, 100), 1)
    assert (plan.stages, plan.grid, plan.workspace_bytes) == (0, (), 0)


def test_a_cpu_tensor_has_the_plan_of_a_meta_one():
    x = torch.empty(300, 5, 200)
    assert plan_reduce(x, (0, -1)) == plan_reduce(x.to("meta"), [0, 2])
    assert plan_reduce(x, None) == plan_reduce(x, []) == plan_reduce(x, (0, 1, 2))


def test_a_plan_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan_reduce(meta(5), 0).splits = 2


@pytest.mark.parametrize(
    "arguments", [{"dim": 2}, {"dim": [0, 0]}, {"splits": 0}, {"op": "median"}], ids=str
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises((RuntimeError, IndexError), match=rf"\b{next(iter(arguments))}\b"):
        plan_reduce(meta(5, 6), **{"dim": 0} | arguments)
