"""What tests/export does not show of torch.compile, such as compiled autograd."""

import pytest
import torch
from support.compare import assert_same_bits
from support.embedding import (
    BACKWARD,
    LOOKUP,
    SMALL,
    run,
    uniform,
)

pytestmark = [pytest.mark.torch_internals, pytest.mark.usefixtures("fresh_compiler")]

ops = torch.ops.gpuops

OPTIONS = {"padding_idx": 3, "scale_grad_by_freq": True, "row_offset": 2}


@pytest.mark.parametrize(("op", "name"), [(LOOKUP, "weight"), (BACKWARD, "grad")])
def test_compiled_autograd_tells_calls_apart(device, op, name):
    """A graph cached for one call must not be replayed with its ids or options for the next."""
    from torch._dynamo import compiled_autograd

    compiler = torch.compile(backend="aot_eager", fullgraph=True)
    for options in [{"padding_idx": 1}, {"padding_idx": 1}, {"padding_idx": 2}, OPTIONS]:
        arguments = SMALL.arguments(op, device, pattern=uniform, **options)
        leaf = arguments[name].requires_grad_()
        result = run(op, arguments)
        cotangent = torch.randn_like(result)
        (expected,) = torch.autograd.grad(result, leaf, cotangent, retain_graph=True)
        with compiled_autograd._enable(compiler):
            result.backward(cotangent)
        assert_same_bits(leaf.grad, expected)


def test_compile_keeps_a_float32_grad_dtype(device):
    def sum_of_257_ones(embedding):
        weight = torch.zeros(1, 1, dtype=torch.bfloat16, device=device, requires_grad=True)
        weight.grad_dtype = torch.float32
        embedding(weight, torch.zeros(257, dtype=torch.long, device=device)).sum().backward()
        assert weight.grad.dtype == torch.float32
        return weight.grad.item()

    assert sum_of_257_ones(ops.embedding) == 257
    assert sum_of_257_ones(torch.compile(ops.embedding, backend="aot_eager", fullgraph=True)) == 257
