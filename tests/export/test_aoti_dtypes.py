"""An AOTInductor package passes each dtype on unchanged, which torch 2.11 alone would not."""

import pytest
import torch
from export.tools import aoti_package
from support.execution import run_python
from torch.testing import assert_close

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
INTEGERS = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


class Sums(torch.nn.Module):
    def forward(self, x):
        asked = [torch.ops.gpuops.sum(x, [1], dtype=dtype) for dtype in FLOATS + INTEGERS]
        with torch.autocast(x.device.type, torch.bfloat16):  # which passes float32 for us
            return *asked, torch.ops.gpuops.prod(x, [1])


def test_every_dtype_and_autocast(device, tmp_path):
    x = torch.randint(1, 9, (3, 5), device=device).bfloat16()
    package = aoti_package(torch.export.export(Sums(), (x,)), device, tmp_path)
    assert_close(torch._inductor.aoti_load_package(package)(x), Sums()(x), rtol=0, atol=0)


@pytest.mark.parametrize("first", ["torch_ops", "torch._inductor.extern_node_serializer"])
def test_only_torch_2_11_is_corrected_and_in_any_order_of_imports(first):
    process = run_python(f"""
        import sys, torch, {first}
        assert {first != "torch_ops"} or "torch._inductor" not in sys.modules
        import torch_ops
        from torch._inductor.extern_node_serializer import extern_node_json_serializer
        is_ours = extern_node_json_serializer.__module__.startswith("torch_ops")
        assert is_ours == torch.__version__.startswith("2.11.")
    """)
    assert process.returncode == 0, process.stderr
