"""PyTorch's stream and allocator: graphs, side streams, host synchronisation and memory."""

import pytest
import torch
from support.execution import behind_slow_producer, capture, forbid_host_sync
from support.layouts import contiguous, transposed
from support.memory import peak_cuda_bytes
from support.sort import (
    IN_PLACE,
    KEY_OF_EACH_SIZE,
    OPERATORS,
    STRATEGIES,
    Case,
    assert_each,
    check_each,
    rows_and_columns,
    varied,
    words,
)

pytestmark = pytest.mark.cuda

CASES = varied(STRATEGIES, op=OPERATORS)


def refill(operands, fresh):
    for old, new in zip(operands, fresh, strict=True):
        words(old).copy_(words(new))


def test_graph_replays_with_new_data():
    inputs = {case: case.operands("cuda") for case in CASES}
    graph, results = capture(lambda: {case: case.run(*xs) for case, xs in inputs.items()})

    def replay():
        fresh = {case: case.operands("cuda") for case in CASES}
        for case in CASES:
            refill(inputs[case], fresh[case])
        graph.replay()
        assert_each(CASES, lambda case: case.assert_sorted(fresh[case], results[case]))

    replay()
    replay()


def test_side_stream_waits_for_its_producer():
    def test(case):
        stale, fresh = case.operands("cuda"), case.operands("cuda")
        results = behind_slow_producer(lambda: refill(stale, fresh), lambda: case.run(*stale))
        case.assert_sorted(fresh, results)

    assert_each(CASES, test)


def test_no_host_synchronisation():
    def test(case):
        operands = case.operands("cuda")
        copies = [x.clone() for x in operands]
        with forbid_host_sync():
            results = case.run(*copies)
        case.assert_sorted(operands, results)

    assert_each(CASES, test)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_the_tensors_device_decides():
    with torch.cuda.device(0):
        check_each(CASES, "cuda:1")
        assert torch.cuda.current_device() == 0


def workspace_of(case, operands):
    results = []
    peak = peak_cuda_bytes(lambda: results.extend(case.run(*operands)))
    return peak - (0 if case.op in IN_PLACE else sum(x.nbytes for x in results))


def test_slices_of_32_kb_need_no_workspace():
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("the promise is for an H100's shared memory")

    def test(case):
        assert workspace_of(case, case.operands("cuda")) == 0

    cases = [Case((4096, 5000))]
    for dtype in KEY_OF_EACH_SIZE:
        longest = rows_and_columns(32768 // dtype.itemsize, 5)
        cases += varied(longest, dtype=[dtype], op=OPERATORS, layout=[contiguous, transposed])
    assert_each(cases, test)


def test_longer_slices_need_one_copy_and_two_index_arrays():
    def test(case):
        operands = case.operands("cuda")
        bound = sum(x.nbytes for x in operands) + 2 * 4 * operands[0].numel() + 16e6
        assert workspace_of(case, operands) <= bound

    cases = [*rows_and_columns(100_000, 200), Case((40_000_000,))]
    assert_each(varied(cases, op=OPERATORS, dtype=[torch.float16, torch.int64]), test)
