"""What a call allocates."""

import pytest
import torch
from support.embedding import (
    IN_PLACE,
    PATHS,
    SUMS,
    Problem,
    run,
)
from support.layouts import contiguous, expanded_first, transposed, trimmed
from support.memory import peak_cuda_bytes

pytestmark = pytest.mark.cuda


def assert_workspace_is_bounded(op, problem, arguments):
    result_bytes = (
        0 if op in IN_PLACE else problem.rows * problem.width * arguments["grad"].itemsize
    )
    workspace = peak_cuda_bytes(lambda: run(op, arguments)) - result_bytes
    assert workspace <= 32 * problem.count + arguments["grad"].nbytes / 8 + 16 * 2**20


@pytest.mark.parametrize(
    "problem",
    [*PATHS.values(), Problem(16, 65_536, 4096), Problem(50_000, 65_536, 4096)],
    ids=[*PATHS, "wide_tiny_table", "long_batch"],
)
@pytest.mark.parametrize("op", SUMS)
def test_workspace_is_bounded(op, problem):
    assert_workspace_is_bounded(op, problem, problem.arguments(op, "cuda", torch.bfloat16))


@pytest.mark.parametrize("layout", [contiguous, transposed, trimmed, expanded_first])
@pytest.mark.parametrize("op", SUMS)
def test_strided_gradient_is_not_copied(op, layout):
    problem = Problem(rows=1000, count=32_768, width=1024)
    arguments = problem.arguments(op, "cuda")
    assert_workspace_is_bounded(op, problem, arguments | {"grad": layout(arguments["grad"])})
