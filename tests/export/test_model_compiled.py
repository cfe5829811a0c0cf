"""A model trains under Inductor as it does in eager mode. `fullgraph` forbids a graph break."""

import copy

import pytest
import torch
from export.model import Classifier, batch, batches_of_many_shapes, train
from export.tools import cuda_graphs_skipped, operators_dispatched, require_inductor
from torch.testing import assert_close


@pytest.fixture
def twins(device):
    require_inductor()
    model = Classifier().to(device)
    return model, copy.deepcopy(model)


def test_one_compilation_trains_on_any_shape(device, twins):
    model, eager = twins
    model.compile(fullgraph=True, dynamic=True)
    first, *rest = batches_of_many_shapes(device)
    assert_close(train(model, [first]), train(eager, [first]))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_close(train(model, rest), train(eager, rest))
    # The profiler sees a compiled forward and backward, which the next test relies on.
    dispatched = operators_dispatched(lambda: train(model, [first]))
    assert {"gpuops::embedding", "gpuops::embedding_backward"} <= dispatched


@pytest.mark.cuda
@pytest.mark.parametrize("device", ["cuda"])
def test_reduce_overhead(device, twins):
    model, eager = twins
    model.compile(fullgraph=True, mode="reduce-overhead")
    batches = [batch(device) for _ in range(5)]  # A warm-up, the capture and three replays.
    assert_close(train(model, batches), train(eager, batches))

    dispatched = operators_dispatched(lambda: train(model, batches[:1]))
    assert cuda_graphs_skipped() == 0
    assert dispatched == set(), "these ran outside a CUDA graph"
