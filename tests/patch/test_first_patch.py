"""The first `patch` of a process gives PyTorch's classes their new `forward`."""

import inspect

from patch.layers import both_tables
from support.execution import run_python

from torch_ops import patch


def test_what_was_compiled_or_wrapped_before_it_is_patched_too():
    process = run_python("""
        import torch
        forward = torch.nn.Embedding.forward
        import torch_ops
        from patch.layers import runs_on_gpuops, wrap_like_accelerate

        plain, first, second = tables = [torch.nn.Embedding(10, 6) for _ in range(3)]
        wrap_like_accelerate(first)
        wrap_like_accelerate(second)
        compiled = torch.compile(torch.nn.Sequential(plain), fullgraph=True, backend="eager")
        print(runs_on_gpuops(compiled), torch.nn.Embedding.forward is forward)

        print([torch_ops.patch(table) for table in (first, second, plain)])
        print([runs_on_gpuops(model) for model in (first, second, compiled)])
    """)
    assert process.stdout.splitlines() == [
        "False True",
        "[[''], [''], ['']]",
        "[True, True, True]",
    ], process.stderr


@both_tables
def test_forward_keeps_pytorchs_arguments(cls):
    table = cls(10, 6)
    patch(table)
    assert inspect.signature(table.forward) == inspect.signature(table._torch_forward)
