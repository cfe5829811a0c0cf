"""PyTorch's own samples for `F.embedding_bag`."""

import pytest
import torch
import torch.nn.functional as F
from support.bags import POOL, check
from support.compare import FLOAT_DTYPES
from torch.testing import assert_close


@pytest.fixture(scope="module")
def opinfo():
    from torch.testing._internal.common_methods_invocations import op_db  # takes seconds

    return next(info for info in op_db if info.name == "nn.functional.embedding_bag")


def samples_of(opinfo, device, dtype):
    samples = list(opinfo.sample_inputs(device, dtype))
    assert samples
    for sample in samples:
        # `max_norm` rewrites the weight before the lookup, which is the module's job.
        options = {name: x for name, x in sample.kwargs.items() if "norm" not in name}
        if "padding_idx" in options:
            options["padding_idx"] %= len(sample.input)
        yield sample.input, sample.args[0], options


@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
def test_samples_match_the_reference(device, opinfo, dtype):
    for weight, ids, options in samples_of(opinfo, device, dtype):
        check(POOL, {"weight": weight, "indices": ids} | options)


def test_samples_and_their_gradients_match_pytorch(device, opinfo):
    for weight, ids, options in samples_of(opinfo, device, torch.float64):
        leaves = [x for x in (weight, options.get("per_sample_weights")) if x is not None]
        for leaf in leaves:
            leaf.requires_grad_()
        result = torch.ops.gpuops.embedding_bag(weight, ids, **options)
        expected = F.embedding_bag(ids, weight, **options | {"sparse": False})
        assert_close(result, expected)
        if options.get("scale_grad_by_freq"):
            continue  # PyTorch miscounts. `test_values` has the right answer.
        grad = torch.randn_like(result)
        ours, theirs = (torch.autograd.grad(y, leaves, grad) for y in (result, expected))
        assert ours[0].is_sparse == options.get("sparse", False)
        assert_close([x.to_dense() for x in ours], theirs)
