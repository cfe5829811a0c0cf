"""PyTorch's own samples for each namesake."""

import torch
from support.compare import tensors_of
from support.reduce import FOLDS, ops
from support.reduce_reference import result_dtype
from torch.testing import assert_close

NAMESAKES = {*FOLDS, "max", "min", "argmax", "argmin"}
DTYPES = (torch.bfloat16, torch.float32, torch.float64, torch.uint8, torch.int32, torch.bool)


def assert_matches_pytorch(info, sample, device):
    """PyTorch runs on the CPU and, given a half type, in float32."""
    x, options = sample.input, sample.kwargs
    result = getattr(ops, info.name)(x.to(device), *sample.args, **options)
    expected = info.op(x.float() if x.dtype == torch.bfloat16 else x, *sample.args, **options)
    pairs = list(zip(tensors_of(result), tensors_of(expected), strict=True))
    for actual, wanted in pairs:
        dtype = result_dtype(info.name, x.dtype) if wanted.is_floating_point() else wanted.dtype
        assert_close(
            actual.cpu(),
            wanted.to(options.get("dtype", dtype)),
            equal_nan=True,
            msg=lambda text: f"{info.name} of {x.dtype} {sample.summary()}: {text}",
        )


def test_samples_match_pytorch(device):
    from torch.testing._internal.common_methods_invocations import op_db  # takes seconds

    seen = set()
    for info in op_db:
        if info.name in NAMESAKES and info.variant_test_name != "binary":
            for dtype in filter(info.supported_dtypes("cpu").__contains__, DTYPES):
                for sample in info.sample_inputs("cpu", dtype):
                    assert_matches_pytorch(info, sample, device)
                    seen.add(info.name)
    assert seen == NAMESAKES
