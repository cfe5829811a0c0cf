"""What tests/export does not show of torch.compile, such as compiled autograd."""

import pytest
import torch
from support.reduce import (
    run,
    values_of,
)
from torch.testing import assert_close

pytestmark = pytest.mark.usefixtures("fresh_compiler")


@pytest.mark.parametrize(
    "calls",
    [
        [("sum", 0, {}), ("sum", 1, {}), ("mean", 1, {})],
        [("amax", 0, {}), ("amax", 0, {"map": "abs"}), ("logsumexp", 0, {"map": "abs"})],
        [("prod", 0, {}), ("prod", 1, {})],
        [("max.dim", 0, {}), ("max.dim", 0, {}), ("min.dim", 1, {})],
    ],
    ids=lambda calls: calls[0][0],
)
def test_compiled_autograd_tells_calls_apart(device, calls):
    """A graph cached for one call must not be replayed with its data or options for the next."""
    from torch._dynamo import compiled_autograd

    compiler = torch.compile(backend="aot_eager", fullgraph=True)
    for op, dim, options in calls:
        x = torch.randn(4, 4, device=device, requires_grad=True)
        result = values_of(run(op, x, (dim,), **options))
        cotangent = torch.randn_like(result)
        (expected,) = torch.autograd.grad(result, x, cotangent, retain_graph=True)
        with compiled_autograd._enable(compiler):
            result.backward(cotangent)
        assert_close(x.grad, expected)
