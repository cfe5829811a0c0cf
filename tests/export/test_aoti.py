"""What AOTInductor alone would get wrong: dtypes on torch 2.11, writes to views, and errors."""

import functools

import pytest
import torch
from export.tools import aoti_package
from export.views import (
    assert_writes_like_eager,
    reading_a_clone_of_the_target,
    rows_of_a_slice,
    stack_and_batch,
    writing_to_a_clone,
)
from support.execution import run_python

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
INTEGERS = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


one_worker = pytest.mark.xdist_group("aoti")


class Corrected(torch.nn.Module):
    """Every call in one module, because each compilation is slow."""

    def forward(self, x, row_ids, stack, grad, ids):
        rows_of_a_slice(stack, grad, ids)
        reading_a_clone_of_the_target(stack, grad, ids)
        asked = [torch.ops.gpuops.sum(x, [1], dtype=dtype) for dtype in FLOATS + INTEGERS]
        with torch.autocast(x.device.type, torch.bfloat16):  # which passes float32 for us
            product = torch.ops.gpuops.prod(x, [1])
        rows = torch.ops.gpuops.embedding(x, row_ids)
        return *asked, product, rows, *writing_to_a_clone(stack, grad, ids)


def buffer_and_arguments(device, rows=6, width=7):
    x = torch.randint(1, 9, (3, 5), device=device).bfloat16()
    buffer, for_views = stack_and_batch(device, rows, width, 0)
    return buffer, (x, torch.tensor([2, 1], device=device), *for_views)


@pytest.fixture(scope="module")
def package_for(tmp_path_factory):
    @functools.cache
    def load(device):
        any_size = torch.export.Dim.DYNAMIC
        shapes = (None, None, {1: any_size, 2: any_size}, {1: any_size}, None)
        _, arguments = buffer_and_arguments(device, 4, 5)
        program = torch.export.export(Corrected(), arguments, dynamic_shapes=shapes)
        path = aoti_package(program, device, tmp_path_factory.mktemp(device))
        return torch._inductor.aoti_load_package(path)

    return load


@pytest.mark.torch_internals
@one_worker
def test_dtypes_autocast_and_writes_to_views(device, package_for):
    assert_writes_like_eager(Corrected(), package_for(device), lambda: buffer_and_arguments(device))


@pytest.mark.torch_internals
@one_worker
def test_a_bad_id_raises_and_leaves_the_package_usable(package_for):
    loaded = package_for("cpu")
    _, (x, row_ids, *others) = buffer_and_arguments("cpu")
    with pytest.raises(RuntimeError):
        loaded(x, row_ids + 1, *others)
    assert_writes_like_eager(Corrected(), loaded, lambda: buffer_and_arguments("cpu"))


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
