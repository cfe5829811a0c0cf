"""What a call allocates."""

import pytest
import torch
from support.broadcast import (
    Case,
    assert_each,
    pairwise,
    product,
    varied,
)
from support.compare import assert_same_bits
from support.memory import peak_cuda_bytes

pytestmark = pytest.mark.cuda


def assert_memory_is_bounded(case, operands):
    """Twice the inputs, outputs and gradients, plus 64 MB."""
    results = case.result_and_gradients(operands)
    given = [*operands, results[0]]  # the latter as the output's gradient
    given_bytes = sum(x.nbytes for x in given)
    peak = given_bytes + peak_cuda_bytes(lambda: case.result_and_gradients(operands, given[-1]))
    assert peak <= 2 * (given_bytes + sum(x.nbytes for x in results)) + 64e6
    return results


def test_the_broadcast_shape_is_never_stored():
    shapes = [pairwise(1024, 1024, 128), pairwise(4096, 4096, 3), product(32, 128, 128, 128)]
    cases = varied(shapes, op=["abs_diff", "div"], reduce=["sum", "amax", "logsumexp", "argmin"])
    cases += varied(shapes, dtype=[torch.bfloat16, torch.float64])
    cases += varied(shapes[:1], weight=[(128,), (1024, 1024, 1)], dims=[(2,), (0,), (0, 1, 2)])
    cases += [Case((64, 1, 8192), (64, 8192)), Case((16, 1024, 1), (16, 1, 1024))]
    assert_each(cases, lambda case: assert_memory_is_bounded(case, case.operands("cuda")))


def test_pairwise_l1_of_64_by_64_by_16384_with_itself():
    case = Case((64, 64, 1, 16384), (64, 1, 64, 16384), (3,), "sum", "abs_diff")
    x = torch.randint(-2, 3, (64, 64, 16384), device="cuda").float()
    distances, of_lhs, _ = assert_memory_is_bounded(case, [x[:, :, None], x[:, None]])
    differences = x[-1, :, None].double() - x[-1, None]
    assert_same_bits(distances[-1], differences.abs().sum(2).float())
    expected = (distances[-1, :, :, None] * differences.sign()).sum(1, keepdim=True)
    assert torch.equal(of_lhs[-1], expected.float())  # integers below 2^24
