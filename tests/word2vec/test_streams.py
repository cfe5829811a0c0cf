"""Concurrent examples promise no bits, so these stand in for tests/promises with a reference."""

import pytest
import torch
from support.embedding import overwrite
from support.execution import behind_slow_producer, capture, forbid_host_sync
from support.word2vec import Step, assert_stepped, stepped

pytestmark = pytest.mark.cuda

STEP = Step(examples=50, inputs=(3, 3), disjoint=True, label_dtype=torch.bool)


def test_graph_replays_with_new_examples_and_lr():
    arguments = STEP.arguments("cuda")
    graph, loss = capture(lambda: STEP.run(arguments))
    for _ in range(2):
        fresh = STEP.arguments("cuda")
        overwrite(arguments, fresh)
        graph.replay()
        assert_stepped(arguments, loss, stepped(fresh))


def test_side_stream_waits_for_its_producer():
    stale, fresh = STEP.arguments("cuda"), STEP.arguments("cuda")
    loss = behind_slow_producer(lambda: overwrite(stale, fresh), lambda: STEP.run(stale))
    assert_stepped(stale, loss, stepped(fresh))


def test_no_host_synchronisation():
    arguments = STEP.arguments("cuda")
    expected = stepped(arguments)
    with forbid_host_sync():
        loss = STEP.run(arguments)
    assert_stepped(arguments, loss, expected)
