"""PyTorch's own samples for `F.embedding`."""

import pytest
import torch
import torch.nn.functional as F
from support.compare import FLOAT_DTYPES, assert_same_bits
from support.embedding import small_integers


@pytest.fixture(scope="module")
def opinfo():
    from torch.testing._internal.common_methods_invocations import op_db  # takes seconds

    return next(info for info in op_db if info.name == "nn.functional.embedding")


def test_samples_match_pytorch(device, opinfo):
    samples = [sample for dtype in FLOAT_DTYPES for sample in opinfo.sample_inputs(device, dtype)]
    assert samples
    for sample in samples:
        weight, (ids,) = sample.input, sample.args
        # `max_norm` rewrites the weight before the lookup, which is the module's job.
        options = {name: x for name, x in sample.kwargs.items() if "norm" not in name}
        if "padding_idx" in options:
            options["padding_idx"] %= len(weight)
        ours, theirs = weight.clone().requires_grad_(), weight.double().clone().requires_grad_()

        result = torch.ops.gpuops.embedding(ours, ids, **options)
        expected = F.embedding(ids, theirs, **options | {"sparse": False})
        assert_same_bits(result, expected.to(weight.dtype))

        # Multiples of 12 divide evenly by most counts, so a sparse gradient adds up as well.
        grad = 12 * small_integers(result.shape, dtype=weight.dtype, device=device)
        result.backward(grad)
        expected.backward(grad.double())
        assert ours.grad.is_sparse == options.get("sparse", False)
        torch.testing.assert_close(ours.grad.double().to_dense().to(ours), theirs.grad.to(ours))


def test_error_samples_are_refused(device, opinfo):
    errors = list(opinfo.error_inputs(device))
    assert errors
    for error in errors:
        sample = error.sample_input
        with pytest.raises(error.error_type, match=r"^gpuops::embedding: "):
            torch.ops.gpuops.embedding(sample.input, *sample.args, **sample.kwargs)
