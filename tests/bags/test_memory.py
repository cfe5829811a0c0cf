"""What a call allocates."""

import pytest
from support.bags import (
    ACCUMULATE,
    POOL,
    bags_of,
    every_call,
    every_mode,
    make_arguments,
    run,
)
from support.memory import peak_cuda_bytes

pytestmark = pytest.mark.cuda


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
