"""What `make sanitize` runs: each strategy's kernels, on tensors that end with their allocation."""

import pytest
import torch
from support.layouts import transposed
from support.reduce_cases import STRATEGIES, Case, assert_each, check_each, varied
from support.reduce_reference import check_accumulate

pytestmark = [pytest.mark.cuda, pytest.mark.sanitize]
every_strategy = pytest.mark.parametrize("strategy", STRATEGIES)


@every_strategy
@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        ("sum", torch.bfloat16),
        ("logsumexp", torch.float32),
        ("amin", torch.float64),
        ("amax", torch.int8),
    ],
    ids=str,
)
def test_values(strategy, op, dtype):
    check_each(varied(STRATEGIES[strategy], op=[op], dtype=[dtype]), "cuda")


@pytest.mark.parametrize("strategy", [name for name in STRATEGIES if name != "outer_and_inner"])
def test_indices(strategy):
    check_each(varied(STRATEGIES[strategy], op=["max.dim", "argmin"]), "cuda")


@every_strategy
def test_accumulating(strategy):
    def test(case):
        x = case.input("cuda")
        check_accumulate(x.sum(case.dims, keepdim=True), x)

    assert_each(STRATEGIES[strategy], test)


def test_three_stages():
    case = Case((4099, 4097), (0, 1), transposed)
    assert case.plan().stages == 3
    check_each(case.varied(op=["sum", "argmax"]), "cuda")
