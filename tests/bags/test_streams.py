"""PyTorch's stream and allocator: graphs, side streams, host synchronisation and workspace."""

import pytest
import torch
from support.bags import (
    ACCUMULATE,
    POOL,
    bags_of,
    every_call,
    every_mode,
    make_arguments,
    run,
)
from support.compare import assert_same_bits
from support.embedding import cloned, overwrite, takes
from support.execution import (
    assert_second_derivative_does_not_synchronise,
    behind_slow_producer,
    capture,
    forbid_host_sync,
)
from support.memory import peak_cuda_bytes

pytestmark = pytest.mark.cuda
both_sorts = pytest.mark.parametrize("count", [3073, 40_000])


def fresh_arguments(op, mode, count, longest=0.1):
    """The shapes follow from `count`. The bags' lengths and the ids left over do not."""
    lengths = torch.randint(count // 200, [50])
    lengths[torch.randint(50, [])] = int(longest * count)
    bags = bags_of(lengths, 500, "cuda", left_over=count - int(lengths.sum()))
    options = {
        "padding_idx": 1,
        "scale_grad_by_freq": mode != "max",
        "scale": torch.rand([], device="cuda"),
    }
    options = {name: value for name, value in options.items() if takes(op, name)}
    return make_arguments(op, bags, 500, 64, mode=mode, **options)


@both_sorts
@every_call
def test_graph_replays_with_new_bags(op, mode, count):
    arguments = fresh_arguments(op, mode, count)
    graph, result = capture(lambda: run(op, arguments))
    for longest in (0.7, 0.0, 0.3):
        fresh = fresh_arguments(op, mode, count, longest)
        overwrite(arguments, fresh)
        graph.replay()
        assert_same_bits(result, run(op, fresh))


@every_mode
def test_graph_replays_forward_and_backward(mode):
    def step(arguments):
        names = [name for name in ("weight", "per_sample_weights") if name in arguments]
        leaves = {name: arguments[name].detach().requires_grad_() for name in names}
        loss = run(POOL, arguments | leaves).square().sum()
        return torch.autograd.grad(loss, list(leaves.values()))

    arguments, fresh = (fresh_arguments(POOL, mode, 3073) for _ in range(2))
    expected = step(fresh)  # also starts the engine's thread, which a capture might not allow
    graph, results = capture(lambda: step(arguments))
    overwrite(arguments, fresh)
    graph.replay()
    for pair in zip(results, expected, strict=True):
        assert_same_bits(*pair)


@both_sorts
@every_call
def test_side_stream_waits_for_its_producer(op, mode, count):
    stale, fresh = (fresh_arguments(op, mode, count) for _ in range(2))
    expected = run(op, cloned(fresh))
    result = behind_slow_producer(lambda: overwrite(stale, fresh), lambda: run(op, stale))
    assert_same_bits(result, expected)


@every_call
def test_no_host_synchronisation(op, mode):
    arguments = fresh_arguments(op, mode, 40_000)
    expected = run(op, cloned(arguments))
    with forbid_host_sync():
        result = run(op, arguments)
    assert_same_bits(result, expected)


@every_mode
def test_second_derivatives_do_not_synchronise(mode):
    arguments = fresh_arguments(POOL, mode, 3073)
    weight = arguments["weight"].requires_grad_()
    assert_second_derivative_does_not_synchronise(
        lambda: run(POOL, arguments).square().sum(), weight
    )


def wide_arguments(op, mode):
    """Returns arguments, and a quarter of the bytes that a row for each of their ids would take."""
    bags = bags_of([64] * 1024, 1000, "cuda")
    return make_arguments(op, bags, 1000, 512, mode=mode), bags["indices"].numel() * 512


@every_call
def test_no_row_is_stored_for_each_id(op, mode):
    arguments, bound = wide_arguments(op, mode)
    assert peak_cuda_bytes(lambda: run(op, arguments)) < bound


@pytest.mark.parametrize(
    ("mode", "sparse"), [("weighted", False), ("max", False), ("mean", False), ("mean", True)]
)
def test_autograd_never_expands_a_bags_gradient(mode, sparse):
    arguments, bound = wide_arguments(POOL, mode)
    for name in {"weight", "per_sample_weights"}.intersection(arguments):
        arguments[name].requires_grad_()
    arguments["sparse"] = sparse
    assert peak_cuda_bytes(lambda: run(POOL, arguments).sum().backward()) < bound


@every_mode
def test_accumulating_takes_no_table_sized_temporary(mode):
    bags = bags_of([20] * 100, 200_000, "cuda")
    arguments = make_arguments(ACCUMULATE, bags, 200_000, 64, mode=mode)
    assert peak_cuda_bytes(lambda: run(ACCUMULATE, arguments)) < arguments["table"].nbytes / 50
