"""What tests/export does not show of torch.compile, such as compiled autograd."""

import pytest
import torch
from support.bags import (
    POOL,
    bags_of,
    every_mode,
    make_arguments,
    run,
    small_arguments,
)
from support.compare import assert_same_bits
from support.schemas import overload
from torch.testing import assert_close

pytestmark = pytest.mark.usefixtures("fresh_compiler")


def leaves_of(arguments):
    names = ("weight", "grad", "per_sample_weights")
    return [arguments[name].requires_grad_() for name in names if name in arguments]


def test_one_compilation_trains_max_mode_at_any_size(device):
    def pool(weight, indices, offsets):
        return torch.ops.gpuops.embedding_bag(weight, indices, offsets, "max")

    compiled = torch.compile(pool, backend="aot_eager", fullgraph=True, dynamic=True)
    for stance, lengths in [("default", [3, 0, 9]), ("fail_on_recompile", [200, 1, 0, 4, 4])]:
        arguments = make_arguments(POOL, bags_of(lengths, 11, device), 11, 6)
        tensors = [arguments[name] for name in ("weight", "indices", "offsets")]
        (weight,) = leaves_of(arguments)
        with torch.compiler.set_stance(stance):
            results = compiled(*tensors), pool(*tensors)
        assert_same_bits(*results)
        assert_same_bits(*(torch.autograd.grad(y.sin().sum(), weight)[0] for y in results))


def test_compiled_sparse_gradient(device):
    arguments = small_arguments(POOL, "mean", device, padding_idx=3, sparse=True)
    (weight,) = leaves_of(arguments)
    pool = overload(POOL)
    compiled = torch.compile(lambda: pool(**arguments), backend="aot_eager", fullgraph=True)
    results = compiled(), pool(**arguments)
    assert_close(*(torch.autograd.grad(y.sin().sum(), weight)[0].to_dense() for y in results))


@every_mode
def test_compiled_autograd(device, mode):
    arguments = small_arguments(POOL, mode, device, padding_idx=3)
    leaves = leaves_of(arguments)
    expected = torch.autograd.grad(run(POOL, arguments).sin().sum(), leaves)
    loss = run(POOL, arguments).sin().sum()
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="eager", fullgraph=True)):
        loss.backward()
    assert_close([leaf.grad for leaf in leaves], expected, rtol=0, atol=0)
