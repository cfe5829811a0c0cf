"""What tests/export does not show of torch.compile, such as compiled autograd."""

import pytest
import torch
from support.broadcast import (
    Case,
    varied,
)
from support.compare import assert_same_results

pytestmark = pytest.mark.usefixtures("fresh_compiler")

PLAIN = Case((3, 1, 5), (4, 5))
WEIGHTED = Case((3, 1, 5), (4, 5), (2,), "sum", weight=(4, 1))


@pytest.mark.parametrize("case", [PLAIN, *varied([WEIGHTED], reduce=["amin"])], ids=str)
def test_compiled_autograd(device, case):
    leaves = case.leaves(case.operands(device))
    expected = torch.autograd.grad(case.run(*leaves).sin().sum(), leaves)
    loss = case.run(*leaves).sin().sum()
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="eager", fullgraph=True)):
        loss.backward()
    assert_same_results([leaf.grad for leaf in leaves], expected)
