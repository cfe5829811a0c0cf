"""PyTorch's own samples of dot and mm, each dtype's as one batch."""

import pytest
import torch
from support.aggregates import DOT, MM, ops
from support.cases import naming
from support.compare import FLOAT_DTYPES, assert_rounded_once, summation_slack


@pytest.mark.parametrize(("op", "namesake"), [(DOT, "dot"), (MM, "mm")])
def test_samples_match_pytorch(device, op, namesake):
    from torch.testing._internal.common_methods_invocations import op_db  # takes seconds

    (info,) = (info for info in op_db if info.name == namesake)
    for dtype in FLOAT_DTYPES:
        samples = list(info.sample_inputs(device, dtype))
        assert samples
        lists = [x.input for x in samples], [x.args[0] for x in samples]
        results = ops.multi_dot(*lists, dtype=dtype) if op == DOT else ops.multi_mm(*lists)
        for sample, result in zip(samples, results, strict=True):
            x, y = sample.input.double(), sample.args[0].double()
            terms = torch.tensor(max(len(y), 1))
            slack = summation_slack(info.op(x.abs(), y.abs()), terms, dtype)
            with naming(f"{dtype} {sample.summary()}"):
                assert result.dtype == dtype
                assert_rounded_once(result, info.op(x, y), slack)
