"""PyTorch's stream and allocator: graphs, side streams, host synchronisation and workspace."""

import pytest
import torch
from support.compare import assert_same_bits, assert_same_results, tensors_of
from support.execution import (
    assert_second_derivative_does_not_synchronise,
    behind_slow_producer,
    capture,
    forbid_host_sync,
)
from support.layouts import contiguous, expanded_first, misaligned, transposed, trimmed
from support.memory import peak_cuda_bytes
from support.reduce import (
    DIFFERENTIABLE,
    OPERATORS,
    PATHS,
    Case,
    assert_each,
    check,
    every_operator,
    ops,
    run,
    usual_dims,
    values_of,
    varied,
)

from torch_ops import plan_reduce

pytestmark = pytest.mark.cuda


def test_graph_replays_with_new_data():
    """One graph holds every operator on every path."""
    cases = varied(PATHS, op=OPERATORS)
    inputs = {case: case.input("cuda") for case in cases}
    graph, results = capture(lambda: {case: case.run(x) for case, x in inputs.items()})
    for _ in range(2):
        for case, x in inputs.items():
            x.copy_(case.input("cuda"))
        graph.replay()
        assert_each(cases, lambda case: assert_same_results(results[case], case.run(inputs[case])))


def test_each_replay_accumulates_once():
    x, out = torch.ones(3, 300_000, device="cuda"), torch.zeros(3, 1, device="cuda")
    graph, _ = capture(lambda: ops.reduce_accumulate_(out, x))
    graph.replay()
    x.fill_(2)
    graph.replay()
    assert_same_bits(out, torch.full_like(out, 900_000))


def gradient(op, x):
    leaf = x.detach().requires_grad_()
    result = values_of(run(op, leaf, usual_dims(op, x.dim())))
    return torch.autograd.grad(result, leaf, torch.ones_like(result))[0]


@pytest.mark.parametrize("op", DIFFERENTIABLE)
def test_graph_replays_forward_and_backward(op):
    x = torch.randn(3, 4, 5, device="cuda")
    gradient(op, x)  # starts the autograd engine's thread, which a capture might not allow
    graph, result = capture(lambda: gradient(op, x))
    x.normal_()[0, 0, 0] = 0
    graph.replay()
    assert_same_bits(result, gradient(op, x))


def test_side_stream_waits_for_its_producer():
    def test(case):
        stale, fresh = case.input("cuda"), case.input("cuda")
        result = behind_slow_producer(lambda: stale.copy_(fresh), lambda: case.run(stale))
        assert_same_results(result, case.run(fresh))

    assert_each(varied(PATHS, op=["sum", "max.dim"]), test)


def test_no_host_synchronisation():
    def test(case):
        x = case.input("cuda")
        with forbid_host_sync():
            result = case.run(x)
        assert_same_results(result, case.run(x))

    assert_each(varied(PATHS, op=OPERATORS), test)


@pytest.mark.parametrize("op", DIFFERENTIABLE)
def test_derivatives_do_not_synchronise(op):
    x = torch.randn(3, 4, 5, device="cuda", requires_grad=True)
    assert_second_derivative_does_not_synchronise(
        lambda: values_of(run(op, x, usual_dims(op, 3))).sin().sum(), x
    )


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
@every_operator
def test_the_tensors_device_decides(op):
    with torch.cuda.device(0):
        check(op, torch.randn(3, 70_000, 2, device="cuda:1"), usual_dims(op, 3))
        assert torch.cuda.current_device() == 0


def workspace_of(call):
    result_bytes = sum(tensor.nbytes for tensor in tensors_of(call()))
    return peak_cuda_bytes(call) - result_bytes


@pytest.mark.parametrize("layout", [contiguous, transposed, trimmed, misaligned, expanded_first])
def test_no_layout_is_copied_and_workspace_is_bounded(layout):
    x = layout(torch.randn(256, 96, 1024, dtype=torch.bfloat16, device="cuda"))

    def test(case):
        assert workspace_of(lambda: case.run(x)) <= x.nbytes / 100 + 4e6

    dim_sets = [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)]
    cases = [Case(tuple(x.shape), dims, layout, dtype=x.dtype) for dims in dim_sets]
    assert_each(varied(cases, op=OPERATORS), test)


def test_maps_widening_and_accumulating_store_no_copy():
    x = torch.randn(2**21, 16, dtype=torch.bfloat16, device="cuda")
    out, bound = torch.zeros(2**21, 1, device="cuda"), x.nbytes / 100 + 4e6
    assert workspace_of(lambda: ops.reduce(x, "mean", 1, map="square", dtype=out.dtype)) <= bound
    assert workspace_of(lambda: ops.sum(x.view(torch.int8), 1)) <= bound
    assert peak_cuda_bytes(lambda: ops.reduce_accumulate_(out, x, map="abs")) <= bound


def test_the_plan_states_the_workspace_that_is_taken():
    def test(case):
        x = case.input("cuda")
        plan = plan_reduce(x, case.dims, case.splits, case.op)
        assert workspace_of(lambda: case.run(x)) == plan.workspace_bytes

    assert_each(varied(PATHS[:-1], op=["sum", "logsumexp"]), test)
