"""PyTorch's stream and allocator: graphs, side streams, host synchronisation and workspace."""

import pytest
import torch
from support.compare import assert_same_bits
from support.embedding import (
    BACKWARD,
    IN_PLACE,
    LOOKUP,
    OPERATORS,
    PATHS,
    SUMS,
    Problem,
    check,
    cloned,
    equal,
    every_cuda_path,
    overwrite,
    run,
    takes,
    uniform,
    zipf,
)
from support.execution import (
    assert_second_derivative_does_not_synchronise,
    behind_slow_producer,
    capture,
    forbid_host_sync,
)
from support.layouts import contiguous, expanded_first, transposed, trimmed
from support.memory import peak_cuda_bytes

pytestmark = pytest.mark.cuda
every_operator = pytest.mark.parametrize("op", OPERATORS)


def with_options(op, problem, pattern=zipf):
    """Fresh arguments that use every option for which a host might want to read the device."""
    options = {"padding_idx": 1, "scale_grad_by_freq": True, "scale": torch.rand([], device="cuda")}
    options = {name: value for name, value in options.items() if takes(op, name)}
    return problem.arguments(op, "cuda", pattern=pattern, **options)


@pytest.mark.parametrize(
    "problem", [*PATHS.values(), Problem(rows=500, count=3073, width=64)], ids=[*PATHS, "3073_ids"]
)
@every_operator
def test_graph_replays_with_new_ids_and_scale(op, problem):
    arguments = with_options(op, problem)
    graph, result = capture(lambda: run(op, arguments))
    for pattern in (uniform, equal, zipf):
        fresh = with_options(op, problem, pattern)
        overwrite(arguments, fresh)
        graph.replay()
        assert_same_bits(result, run(op, fresh))


def test_graph_replays_forward_and_backward():
    rows, count, width = 500, 3073, 64
    weight = torch.randn(rows, width, device="cuda")
    grad = torch.randn(count, width, device="cuda")
    ids = uniform(rows, count, "cuda")

    def step():
        leaf = weight.detach().requires_grad_()
        return torch.autograd.grad(torch.ops.gpuops.embedding(leaf, ids), leaf, grad)[0]

    step()  # starts the autograd engine's thread, which a capture might not allow
    graph, result = capture(step)
    ids.copy_(zipf(rows, count, "cuda"))
    graph.replay()
    assert_same_bits(result, check(BACKWARD, {"grad": grad, "indices": ids, "num_rows": rows}))


@every_cuda_path
@every_operator
def test_side_stream_waits_for_its_producer(op, problem):
    stale, fresh = with_options(op, problem, uniform), with_options(op, problem)
    expected = run(op, cloned(fresh))
    result = behind_slow_producer(lambda: overwrite(stale, fresh), lambda: run(op, stale))
    assert_same_bits(result, expected)


@every_cuda_path
@every_operator
def test_no_host_synchronisation(op, problem):
    arguments = with_options(op, problem)
    expected = run(op, cloned(arguments))
    with forbid_host_sync():
        result = run(op, arguments)
    assert_same_bits(result, expected)


def test_derivatives_do_not_synchronise():
    arguments = with_options(LOOKUP, PATHS["radix_2_passes"])
    weight = arguments["weight"].requires_grad_()
    assert_second_derivative_does_not_synchronise(
        lambda: run(LOOKUP, arguments).square().sum(), weight
    )


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
@every_operator
def test_the_tensors_device_decides(op):
    with torch.cuda.device(0):
        result = check(op, PATHS["radix_2_passes"].arguments(op, "cuda:1"))
        assert (result.device.index, torch.cuda.current_device()) == (1, 0)


def assert_workspace_is_bounded(op, problem, arguments):
    result_bytes = (
        0 if op in IN_PLACE else problem.rows * problem.width * arguments["grad"].itemsize
    )
    workspace = peak_cuda_bytes(lambda: run(op, arguments)) - result_bytes
    assert workspace <= 32 * problem.count + arguments["grad"].nbytes / 8 + 16 * 2**20


@pytest.mark.parametrize(
    "problem",
    [*PATHS.values(), Problem(16, 65_536, 4096), Problem(50_000, 65_536, 4096)],
    ids=[*PATHS, "wide_tiny_table", "long_batch"],
)
@pytest.mark.parametrize("op", SUMS)
def test_workspace_is_bounded(op, problem):
    assert_workspace_is_bounded(op, problem, problem.arguments(op, "cuda", torch.bfloat16))


@pytest.mark.parametrize("layout", [contiguous, transposed, trimmed, expanded_first])
@pytest.mark.parametrize("op", SUMS)
def test_strided_gradient_is_not_copied(op, layout):
    problem = Problem(rows=1000, count=32_768, width=1024)
    arguments = problem.arguments(op, "cuda")
    assert_workspace_is_bounded(op, problem, arguments | {"grad": layout(arguments["grad"])})
