"""PyTorch's own samples of sort."""

import torch
from support.sort import MAX_CPU_KEYS, ops

DTYPES = (torch.bfloat16, torch.float32, torch.bool, torch.int64)


def test_samples_match_pytorch(device):
    from torch.testing._internal.common_methods_invocations import op_db  # takes seconds

    (info,) = (info for info in op_db if info.name == "sort")
    samples = [sample for dtype in DTYPES for sample in info.sample_inputs("cpu", dtype)]
    assert samples
    for sample in samples:
        keys = sample.input
        if keys.numel() > MAX_CPU_KEYS and device == "cpu":
            continue
        options = dict(zip(("dim", "descending"), sample.args, strict=False)) | sample.kwargs
        options.pop("stable", None)
        expected = torch.sort(keys, stable=True, **options)
        for ours, theirs in zip(ops.sort(keys.to(device), **options), expected, strict=True):
            assert ours.dtype == theirs.dtype
            assert torch.equal(ours.cpu(), theirs), f"{keys.dtype} {sample.summary()}"
