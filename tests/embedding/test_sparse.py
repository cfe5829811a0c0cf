"""The sparse gradient: sorted, unique rows. tests/bags checks that of bags beside the dense one."""

import warnings

import pytest
import torch
from support.compare import FLOAT_DTYPES, assert_same_bits
from support.embedding import (
    BACKWARD,
    PATHS,
    SMALL,
    Problem,
    check_sparse_sums,
    equal,
    every_path,
    make_arguments,
    overwrite,
    small_integers,
    takes,
    uniform,
)
from support.execution import behind_slow_producer
from support.layouts import LAYOUTS
from support.memory import peak_cuda_bytes, poisoned_memory


def sparse_gradient(arguments):
    """What `embedding(sparse=True)` leaves in `.grad`, given the arguments of the backward."""
    grad = arguments["grad"]
    weight = grad.new_zeros(arguments["num_rows"], grad.shape[-1]).requires_grad_()
    weight.grad_dtype = arguments.get("dtype", grad.dtype)
    options = {name: x for name, x in arguments.items() if takes("embedding", name)}
    torch.ops.gpuops.embedding(weight, **options, sparse=True).backward(grad)
    return weight.grad


def check(arguments, exact=False):
    with poisoned_memory(arguments["grad"].device, 0):
        gradient = sparse_gradient(arguments)
    check_sparse_sums(gradient, arguments, exact)


@every_path
def test_each_strategy(device, problem):
    check(problem.arguments(BACKWARD, device, pattern=uniform, values=small_integers), exact=True)
    check(problem.arguments(BACKWARD, device, torch.bfloat16, padding_idx=1, row_offset=1))


@pytest.mark.sanitize
@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
def test_every_dtype(device, dtype):
    problem = Problem(rows=300, count=769, width=24)
    check(problem.arguments(BACKWARD, device, dtype, padding_idx=299, scale_grad_by_freq=True))


def test_float32_grad_dtype_gets_the_unrounded_sum(device):
    check(SMALL.arguments(BACKWARD, device, torch.bfloat16) | {"dtype": torch.float32})


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(device, layout):
    ids = layout(uniform(11, 30, device).view(5, 6).int())
    arguments = make_arguments(BACKWARD, ids, 11, 8)
    check(arguments | {"grad": layout(arguments["grad"])})


@pytest.mark.parametrize("count", [0, 1, 64, 65, 255, 256, 257, 8192, 8193])
@pytest.mark.parametrize("options", [{}, {"padding_idx": 3}, {"row_offset": 4}], ids=str)
def test_one_row_or_none(device, count, options):
    check(make_arguments(BACKWARD, equal(4, count, device), 4, 2, **options))


def test_every_id_has_its_own_row(device):
    check(make_arguments(BACKWARD, torch.randperm(9000, device=device), 9000, 2))


def test_row_whose_sum_is_zero_is_listed(device):
    arguments = SMALL.arguments(BACKWARD, device)
    arguments["grad"].zero_()
    check(arguments)


def test_same_bits_every_run(device):
    arguments = PATHS["radix_1_pass"].arguments(BACKWARD, device)
    assert_same_bits(*(sparse_gradient(arguments).values() for _ in range(2)))


@pytest.mark.cuda
def test_side_stream_waits_for_its_producer():
    problem = PATHS["bucket_sort"]
    stale, fresh = (problem.arguments(BACKWARD, "cuda") for _ in range(2))
    result = behind_slow_producer(lambda: overwrite(stale, fresh), lambda: sparse_gradient(stale))
    check_sparse_sums(result, fresh)


@pytest.mark.cuda
def test_at_most_one_host_synchronisation():
    arguments = PATHS["bucket_sort"].arguments(BACKWARD, "cuda", padding_idx=1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            sparse_gradient(arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert sum("called a synchronizing" in str(each.message) for each in caught) <= 1


@pytest.mark.cuda
def test_memory_follows_the_rows_that_are_hit():
    weight = torch.zeros(100_000, 256, device="cuda", requires_grad=True)
    result = torch.ops.gpuops.embedding(weight, uniform(100, 100_000, "cuda"), sparse=True)
    grad = torch.ones_like(result)
    assert peak_cuda_bytes(lambda: result.backward(grad)) < grad.nbytes / 4
