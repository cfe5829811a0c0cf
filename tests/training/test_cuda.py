"""In-place accumulation on a GPU: memory, host synchronisation, graphs and streams."""

import pytest
import torch
from support.execution import behind_slow_producer, capture, forbid_host_sync
from support.memory import peak_cuda_bytes
from support.training import (
    DENSE,
    IN_PLACE,
    Twins,
    batch,
    both_modules,
    every_kind,
    loss_of,
    our_table,
    takes_path,
)
from torch.testing import assert_close

pytestmark = pytest.mark.cuda
both_targets = pytest.mark.parametrize("target", ["grad", "main_grad"])


def twins_with_zeroed(target, kind):
    """Twins, and the buffer that ours adds into."""
    twins = Twins(kind, "cuda", target, with_grad=False)
    buffer = torch.zeros_like(twins.ours.weight)
    setattr(twins.ours.weight, target, buffer)
    return twins, buffer


@every_kind
@both_targets
@pytest.mark.parametrize("hooked", [False, True])
def test_no_table_sized_temporary_after_the_first_micro_batch(kind, target, hooked):
    table = our_table(kind, "cuda", target, rows=200_000, width=256)
    table.weight.main_grad = torch.zeros_like(table.weight)
    if hooked:
        table.weight.register_post_accumulate_grad_hook(lambda _: None)
    ids = torch.randint(200_000, [128, 8], device="cuda")

    def step():
        table(ids).sum().backward()

    step()
    with takes_path(IN_PLACE):
        assert peak_cuda_bytes(step) < table.weight.nbytes / 8


@every_kind
def test_default_path_does_need_a_table_sized_temporary(kind):
    table = our_table(kind, "cuda", rows=200_000, width=256)
    table.weight.grad = torch.zeros_like(table.weight)
    ids = batch(0, "cuda")
    with takes_path(DENSE):
        assert peak_cuda_bytes(lambda: table(ids).sum().backward()) >= table.weight.nbytes


@every_kind
@both_targets
def test_no_host_synchronisation(kind, target):
    (twins, buffer), ids = twins_with_zeroed(target, kind), batch(0, "cuda")
    with takes_path(IN_PLACE), forbid_host_sync():
        for _ in range(2):
            loss_of(twins.ours(ids)).backward()
    loss_of(twins.stock(ids)).backward()
    assert_close(buffer, 2 * twins.stock.weight.grad)


@every_kind
@both_targets
def test_graph_replays_add_up(kind, target):
    (twins, buffer), ids = twins_with_zeroed(target, kind), batch(0, "cuda")

    def step():
        loss_of(twins.ours(ids)).backward()

    step()  # Starts the autograd engine's thread, which a capture might not allow.
    with takes_path(IN_PLACE):
        graph, _ = capture(step)
    buffer.zero_()
    for seed in (1, 2, 3):
        ids.copy_(batch(seed, "cuda"))
        graph.replay()
        loss_of(twins.stock(ids)).backward()
    assert_close(buffer, twins.stock.weight.grad)


@both_modules
@both_targets
def test_side_stream_waits_for_its_producer(kind, target):
    (twins, buffer), ids = twins_with_zeroed(target, kind), batch(0, "cuda")
    with takes_path(IN_PLACE):
        behind_slow_producer(lambda: buffer.fill_(1), lambda: loss_of(twins.ours(ids)).backward())
    loss_of(twins.stock(ids)).backward()
    assert_close(buffer, twins.stock.weight.grad + 1)


@both_modules
def test_backward_called_from_another_stream_waits_for_the_addition(kind):
    (twins, buffer), ids = twins_with_zeroed("grad", kind), batch(0, "cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        output = twins.ours(ids)
        output.register_hook(lambda _: torch.cuda._sleep(20_000_000))
        loss = loss_of(output)
    torch.cuda.current_stream().wait_stream(side)
    with takes_path(IN_PLACE):
        loss.backward()
        seen = buffer.clone()
    loss_of(twins.stock(ids)).backward()
    assert_close(seen, twins.stock.weight.grad)


@both_modules
@pytest.mark.filterwarnings("ignore:The AccumulateGrad node's stream")
def test_accumulator_on_another_stream_takes_the_dense_path(kind):
    twins, ids = Twins(kind, "cuda", "grad"), batch(0, "cuda")

    def steps(table):
        # The accumulator keeps the stream on which it was made for as long as it is held.
        accumulator = torch.autograd.graph.get_gradient_edge(table.weight)
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            loss_of(table(ids)).backward()
        torch.cuda.synchronize()
        del accumulator

    twins.train(steps, DENSE)
