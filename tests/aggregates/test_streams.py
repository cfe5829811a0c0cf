"""PyTorch's stream and allocator: graphs, side streams and host synchronisation."""

import pytest
import torch
from support.aggregates import (
    MM,
    OPERATORS,
    SMALLEST_FOR_CUBLAS,
    Batch,
    Item,
    Step,
    assert_stepped,
    check,
    check_steps,
    integers,
    mixed_items,
    ops,
    stepped,
)
from support.execution import behind_slow_producer, capture, forbid_host_sync

pytestmark = pytest.mark.cuda

every_operator = pytest.mark.parametrize("op", OPERATORS)
STEP = Step(examples=50, inputs=(3, 3), disjoint=True, label_dtype=torch.bool)


def batch_of(op):
    """Takes both sizes of launch and, in multi_mm, cuBLAS."""
    items = mixed_items(op) + [Item((2, 3, 2))] * 60
    return Batch(op, items + [Item(SMALLEST_FOR_CUBLAS)] * (op == MM), "cuda")


def refill(arguments, fresh):
    for name, tensor in arguments.items():
        tensor.copy_(fresh[name])


@every_operator
def test_graph_replays_with_new_data_and_alpha(op):
    torch.cuda.current_blas_handle()  # As for torch.mm, cuBLAS cannot start up during a capture.
    batch = batch_of(op)
    graph, results = capture(batch.run)
    for _ in range(2):
        fresh = batch_of(op)
        batch.copy_(fresh)
        graph.replay()
        fresh.assert_right(results)


def test_graph_replays_with_new_examples_and_lr():
    arguments = STEP.arguments("cuda")
    graph, loss = capture(lambda: STEP.run(arguments))
    for _ in range(2):
        fresh = STEP.arguments("cuda")
        refill(arguments, fresh)
        graph.replay()
        assert_stepped(arguments, loss, stepped(fresh))


@every_operator
def test_side_stream_waits_for_its_producer(op):
    stale, fresh = batch_of(op), batch_of(op)
    fresh.assert_right(behind_slow_producer(lambda: stale.copy_(fresh), stale.run))


def test_word2vec_waits_for_its_producer():
    stale, fresh = STEP.arguments("cuda"), STEP.arguments("cuda")
    loss = behind_slow_producer(lambda: refill(stale, fresh), lambda: STEP.run(stale))
    assert_stepped(stale, loss, stepped(fresh))


def test_a_call_waits_for_the_one_before():
    """The kernels may start early, and a graph leaves no gap between them."""
    size = 640
    y = integers((size, size), torch.float32, "cuda")
    x, identity, one = torch.ones_like(y), torch.eye(size, device="cuda"), y.new_ones(())
    start = y.double()

    def chain():
        sums = []
        for _ in range(10):
            ops.multi_axpy_([y], [x], one)
            (copy,) = ops.multi_mm([y], [identity])
            sums.append(ops.multi_dot([copy], [x]))
        return torch.cat(sums)

    graph, sums = capture(chain)
    graph.replay()
    assert sums.tolist() == [(start + step).sum().item() for step in range(1, 11)]


def test_no_host_synchronisation():
    batches = [batch_of(op) for op in OPERATORS]
    arguments = STEP.arguments("cuda")
    expected = stepped(arguments)
    with forbid_host_sync():
        results = [batch.run() for batch in batches]
        loss = STEP.run(arguments)
    for batch, result in zip(batches, results, strict=True):
        batch.assert_right(result)
    assert_stepped(arguments, loss, expected)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_the_tensors_device_decides():
    with torch.cuda.device(0):
        for op in OPERATORS:
            check(op, mixed_items(op), "cuda:1")
        check_steps([STEP], "cuda:1")
        assert torch.cuda.current_device() == 0
