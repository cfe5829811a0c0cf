"""PyTorch's own samples for each op that has a namesake."""

import torch
from support.broadcast import ops
from torch.testing import assert_close

NAMESAKES = {"add", "sub", "mul", "div", "maximum", "minimum"}
DTYPES = (torch.bfloat16, torch.float32, torch.float64, torch.int32, torch.int64)


def assert_matches_pytorch(info, sample, device):
    """PyTorch runs on the CPU."""
    lhs, rhs = sample.input, sample.args[0]
    assert_close(
        ops.broadcast(lhs.to(device), rhs.to(device), info.name).cpu(),
        info.op(lhs, rhs),
        equal_nan=True,
        msg=lambda text: f"{info.name} of {lhs.dtype} {sample.summary()}: {text}",
    )


def test_samples_match_pytorch(device):
    from torch.testing._internal.common_methods_invocations import op_db  # takes seconds

    seen = set()
    for info in op_db:
        if info.name in NAMESAKES and info.variant_test_name in ("", "no_rounding_mode"):
            for dtype in DTYPES:
                for sample in info.sample_inputs("cpu", dtype):
                    if torch.is_tensor(sample.args[0]) and not sample.kwargs:
                        assert_matches_pytorch(info, sample, device)
                        seen.add(info.name)
    assert seen == NAMESAKES
