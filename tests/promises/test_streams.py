"""PyTorch's stream: side streams, CUDA graphs, host synchronisation and the choice of device."""

import itertools

import pytest
import torch
from support.cases import assert_each, naming
from support.catalog import all_examples, for_each
from support.execution import behind_slow_producer, capture, forbid_host_sync
from support.kernel_paths import assert_same_outcome, leaves_of, refill

pytestmark = [pytest.mark.cuda, for_each(all_examples())]

REPLAYS = 3


def test_side_stream_waits_for_its_producer(example):
    def test(path):
        stale, fresh = itertools.islice(path.draws("cuda"), 2)
        actual = behind_slow_producer(lambda: refill(stale, fresh), lambda: path.outcome(stale))
        assert_same_outcome(actual, path.outcome(fresh))

    assert_each(example.kernel_paths("cuda"), test)


def test_no_host_synchronisation_up_to_the_second_derivative(example):
    def test(path):
        arguments, twin = path.twins("cuda")
        expected = path.outcome(twin, derivatives=2)
        with forbid_host_sync():
            actual = path.outcome(arguments, derivatives=2)
        assert_same_outcome(actual, expected)

    assert_each(example.kernel_paths("cuda"), test)


def test_graph_replays_forward_and_backward_with_new_data(example):
    """One graph holds every path. Only a path with a backward is warmed up."""
    paths = example.kernel_paths("cuda")
    draws = [path.draws("cuda") for path in paths]
    inputs = [next(supply) for supply in draws]
    torch.cuda.current_blas_handle()  # As for torch.mm, cuBLAS cannot start up during a capture.
    for path, arguments in zip(paths, inputs, strict=True):
        if leaves_of(arguments):
            path.outcome(arguments)  # Nor might the autograd engine's thread.
    graph, outcomes = capture(lambda: [p.outcome(x) for p, x in zip(paths, inputs, strict=True)])

    for _ in range(REPLAYS):
        fresh = [next(supply) for supply in draws]
        refill(inputs, fresh)
        graph.replay()
        for path, arguments, actual in zip(paths, fresh, outcomes, strict=True):
            with naming(path):
                assert_same_outcome(actual, path.outcome(arguments))


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_the_tensors_device_decides(example):
    def test(path):
        arguments, twin = path.twins("cuda:1")
        with torch.cuda.device(1):
            expected = path.outcome(twin)
        with torch.cuda.device(0):
            actual = path.outcome(arguments)
            assert torch.cuda.current_device() == 0
        assert {tensor.device.index for tensor in actual} == {1}
        assert_same_outcome(actual, expected)

    assert_each(example.kernel_paths("cuda"), test)
