"""What autocast does to these operators."""

import pytest
import torch
from support.broadcast import (
    REDUCERS,
    Case,
    assert_each,
    pairwise,
    varied,
)
from support.compare import assert_same_bits
from support.memory import peak_cuda_bytes

PLAIN = Case((3, 1, 5), (4, 5))
WEIGHTED = Case((3, 1, 5), (4, 5), (2,), "sum", weight=(4, 1))


def test_autocast_gives_the_dtype_of_the_eager_composition(device):
    def test(case):
        operands = case.operands(device)
        with torch.autocast(device, torch.bfloat16):
            result, dtype = case.run(*operands), case.eager(*operands).dtype
        assert_same_bits(result, case.run(*(x.float() for x in operands)).to(dtype))

    cases = [PLAIN, *varied([WEIGHTED], reduce=REDUCERS)]
    assert_each(varied(cases, dtype=[torch.bfloat16, torch.float32]), test)


@pytest.mark.cuda
@pytest.mark.parametrize("wanted", [(), ("lhs",), ("lhs", "rhs")])
def test_autocast_stores_no_expansion(wanted):
    case = pairwise(100, 90, 64, op="squared_diff", dtype=torch.bfloat16, wanted=wanted)
    operands = torch.broadcast_tensors(*case.operands("cuda"))
    leaves = case.leaves(operands)
    with torch.autocast("cuda", torch.bfloat16):
        assert peak_cuda_bytes(lambda: case.run(*leaves)) < case.shape.numel()
        result = case.run(*leaves)
    wide = case.leaves([x.float() for x in operands])
    expected = case.run(*wide)
    assert_same_bits(result.detach(), expected.detach())
    if wanted:  # Each element of an expansion has its own gradient.
        (gradient,) = torch.autograd.grad(result.sum(), leaves[0])
        assert_same_bits(gradient, torch.autograd.grad(expected.sum(), wide[0])[0].bfloat16())
