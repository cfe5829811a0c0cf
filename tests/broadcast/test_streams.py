"""PyTorch's stream and allocator: graphs, side streams, host synchronisation and memory."""

import pytest
import torch
from support.broadcast import (
    BROADCAST_PATHS,
    PATHS,
    REDUCERS,
    REDUCTION_PATHS,
    Case,
    accumulate,
    assert_each,
    check,
    make_out,
    pairwise,
    product,
    varied,
)
from support.compare import assert_same_bits, assert_same_results
from support.execution import behind_slow_producer, capture, forbid_host_sync
from support.memory import peak_cuda_bytes

pytestmark = pytest.mark.cuda

CASES = [*BROADCAST_PATHS.values(), *varied(REDUCTION_PATHS.values(), reduce=REDUCERS)]


def test_graph_replays_forward_and_backward_with_new_data():
    inputs = {case: case.operands("cuda") for case in CASES}
    # This starts the autograd engine's thread, which a capture might not allow.
    CASES[0].result_and_gradients(inputs[CASES[0]])
    graph, results = capture(lambda: {c: c.result_and_gradients(xs) for c, xs in inputs.items()})
    for operands in inputs.values():
        for operand in operands:
            operand.normal_()
    graph.replay()
    assert_each(CASES, lambda c: assert_same_results(results[c], c.result_and_gradients(inputs[c])))


@pytest.mark.parametrize("path", ["along rows", "split rows"])
def test_each_replay_accumulates_once(path):
    case = PATHS[path]
    operands, out = case.operands("cuda"), make_out(case, torch.float32, "cuda")
    expected = out.clone()
    graph, _ = capture(lambda: accumulate(case, out, *operands))
    for _ in range(2):
        operands[0].normal_()
        graph.replay()
        accumulate(case, expected, *operands)
    assert_same_bits(out, expected)


def test_side_stream_waits_for_its_producer():
    def test(case):
        stale, fresh = case.operands("cuda"), case.operands("cuda")
        results = behind_slow_producer(
            lambda: torch._foreach_copy_(stale, fresh), lambda: case.result_and_gradients(stale)
        )
        assert_same_results(results, case.result_and_gradients(fresh))

    assert_each(PATHS.values(), test)


def test_no_host_synchronisation():
    def test(case):
        operands = case.operands("cuda")
        with forbid_host_sync():
            results = case.result_and_gradients(operands)
        assert_same_results(results, case.result_and_gradients(operands))

    assert_each(CASES, test)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_the_tensors_device_decides():
    with torch.cuda.device(0):
        assert_each(PATHS.values(), lambda case: check(case, case.operands("cuda:1")))
        assert torch.cuda.current_device() == 0


def assert_memory_is_bounded(case, operands):
    """Twice the inputs, outputs and gradients, plus 64 MB."""
    results = case.result_and_gradients(operands)
    given = [*operands, results[0]]  # the latter as the output's gradient
    given_bytes = sum(x.nbytes for x in given)
    peak = given_bytes + peak_cuda_bytes(lambda: case.result_and_gradients(operands, given[-1]))
    assert peak <= 2 * (given_bytes + sum(x.nbytes for x in results)) + 64e6
    return results


def test_the_broadcast_shape_is_never_stored():
    shapes = [pairwise(1024, 1024, 128), pairwise(4096, 4096, 3), product(32, 128, 128, 128)]
    cases = varied(shapes, op=["abs_diff", "div"], reduce=["sum", "amax", "logsumexp", "argmin"])
    cases += varied(shapes, dtype=[torch.bfloat16, torch.float64])
    cases += varied(shapes[:1], weight=[(128,), (1024, 1024, 1)], dims=[(2,), (0,), (0, 1, 2)])
    cases += [Case((64, 1, 8192), (64, 8192)), Case((16, 1024, 1), (16, 1, 1024))]
    assert_each(cases, lambda case: assert_memory_is_bounded(case, case.operands("cuda")))


def test_pairwise_l1_of_64_by_64_by_16384_with_itself():
    case = Case((64, 64, 1, 16384), (64, 1, 64, 16384), (3,), "sum", "abs_diff")
    x = torch.randint(-2, 3, (64, 64, 16384), device="cuda").float()
    distances, of_lhs, _ = assert_memory_is_bounded(case, [x[:, :, None], x[:, None]])
    differences = x[-1, :, None].double() - x[-1, None]
    assert_same_bits(distances[-1], differences.abs().sum(2).float())
    expected = (distances[-1, :, :, None] * differences.sign()).sum(1, keepdim=True)
    assert torch.equal(of_lhs[-1], expected.float())  # integers below 2^24
