"""torch_ops.plans takes a call through its CUDA binding on meta tensors, so it needs no GPU."""

import doctest

import pytest
import torch
from support.catalog import all_examples, for_each
from torch.utils._pytree import tree_leaves, tree_map_only

import torch_ops
from torch_ops import plans


@for_each(all_examples())
def test_every_operator_has_a_plan_and_changes_nothing(example):
    arguments = example.arguments("cpu")
    before = tree_map_only(torch.Tensor, torch.clone, arguments)
    found = plans(example.call, *arguments)
    assert found or example.operator == "_prod_of_others"  # which has no kernel of its own
    assert all(plan.strategy and plan.workspace_bytes >= 0 for plan in found)
    assert all(map(torch.equal, tree_leaves(arguments), tree_leaves(before)))


@pytest.mark.parametrize(
    ("ids", "rows", "strategy"),
    [
        (100_000, 8, "private_tables"),
        (100, 50_000, "shared_rows"),
        (5000, 500, "rank_sort"),
        (100_000, 50_000, "bucket_sort"),
        (100_000, 5_000_000, "grid_radix_sort"),
        (10_000_000, 50_000, "cub_radix_sort"),
    ],
)
def test_the_grouping_follows_the_batch(ids, rows, strategy):
    grad = torch.empty(ids, 4, device="meta")
    indices = torch.empty(ids, dtype=torch.int64, device="meta")
    [plan] = plans(torch_ops.embedding_backward, grad, indices, num_rows=rows)
    assert (plan.name, plan.strategy) == ("segments", strategy)


def test_a_step_lists_its_forward_and_backward(device):
    table = torch.ones(1000, 64, device=device, requires_grad=True)
    ids = torch.zeros(100, dtype=torch.int64, device=device)
    found = plans(lambda *args: torch_ops.embedding(*args).sum().backward(), table, ids)
    assert [plan.name for plan in found] == ["lookup", "segments"]
    assert table.grad is None


@pytest.mark.parametrize("options", [{}, {"sparse": True}, {"accumulate_into": "grad"}])
def test_a_module_keeps_its_gradient(device, options):
    module = torch_ops.nn.Embedding(1000, 64, device=device, **options)
    ids = torch.zeros(100, dtype=torch.int64, device=device)
    module(ids).sum().backward()
    before = module.weight.grad.to_dense().clone()
    lookup, gradient = plans(lambda: module(ids).sum().backward())
    assert (lookup.name, gradient.name) == ("lookup", "segments")
    assert (gradient.details["rows_zeroed_first"] > 0) == (not options)
    assert torch.equal(module.weight.grad.to_dense(), before)


def test_a_tensor_in_any_container_stays_as_it_is():
    held = {"x": torch.tensor([3, 1, 2])}
    assert len(plans(lambda batch: torch_ops.sort_(batch["x"]), held)) == 1
    assert held["x"].tolist() == [3, 1, 2]


def test_a_compiled_function_has_the_eager_plans():
    compiled = torch.compile(torch_ops.sum, backend="aot_eager", dynamic=True)
    assert plans(compiled, torch.ones(40, 3), 0) == plans(torch_ops.sum, torch.ones(40, 3), 0)


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T, lambda x: x[3:, 1::2]])
def test_a_reduction_has_the_plan_of_plan_reduce(device, view):
    x = view(torch.empty(3000, 500, device=device))
    [plan] = plans(torch_ops.sum, x, 0)
    wanted = torch_ops.plan_reduce(x, 0)
    assert (plan.strategy, plan.grid) == (wanted.strategy, wanted.grid)
    assert (plan.details["splits"], plan.workspace_bytes) == (wanted.splits, wanted.workspace_bytes)


def test_an_error_ends_the_recording():
    with pytest.raises(IndexError, match="dim must be"):
        plans(torch_ops.sum, torch.ones(3), 4)
    with pytest.raises(RuntimeError, match="not inside"):
        torch.ops.gpuops._finish_plans()


def test_the_docstring_example():
    names = {"torch": torch, "torch_ops": torch_ops}
    [example] = doctest.DocTestFinder().find(plans, globs=names)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > 0
    assert failed == 0
