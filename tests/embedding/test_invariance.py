"""The same bits every run, on any number of threads."""

import pytest
import torch
from support.compare import FLOAT_DTYPES, assert_same_bits
from support.embedding import (
    IN_PLACE,
    PATHS,
    SUMS,
    Problem,
    cloned,
    every_path,
    make_arguments,
    run,
    uniform,
)
from support.execution import cpu_threads

every_sum = pytest.mark.parametrize("op", SUMS)


@every_path
@every_sum
def test_same_bits_every_run(device, problem, op):
    arguments = problem.arguments(op, device)
    first = run(op, cloned(arguments))
    for _ in range(4):
        assert_same_bits(run(op, cloned(arguments)), first)


@every_sum
def test_twenty_contended_runs_agree(device, op):
    arguments = Problem(rows=4, count=100_000, width=16).arguments(op, device, pattern=uniform)
    results = torch.stack([run(op, cloned(arguments)) for _ in range(20)])
    assert_same_bits(results, results[0].expand_as(results))


@every_sum
@pytest.mark.parametrize("path", ["private_tables", "shared_rows", "rank_sort", "bucket_sort"])
def test_same_bits_for_any_thread_count(op, path):
    arguments = PATHS[path].arguments(op, "cpu")
    expected = run(op, cloned(arguments))
    for count in (1, 2, 3, 8):
        with cpu_threads(count):
            assert_same_bits(run(op, cloned(arguments)), expected)


@every_sum
@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
def test_fused_cpu_loops_give_the_bits_of_the_general_one(op, dtype):
    """Only contiguous rows take them, so a transposed gradient is the reference."""
    grad = torch.randn(300, 37).to(dtype)
    grad[:, 0] = -0.0
    options = {"alpha": 0.3} if op in IN_PLACE else {}
    lone_ids_and_long_runs = torch.cat([torch.randperm(200), uniform(10, 100, "cpu")])
    arguments = make_arguments(op, lone_ids_and_long_runs, 200, 37, dtype, grad=grad, **options)
    general = run(op, cloned(arguments) | {"grad": grad.T.contiguous().T})
    assert_same_bits(run(op, arguments), general)
