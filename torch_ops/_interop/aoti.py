"""Corrects two faults of AOTInductor's calls to our operators.

A package ignores the status of such a call, so after an error it would go on with no result.

On torch 2.11 it also stores a dtype by torch.export's numbering, which the runtime reads as ATen's:
float32 arrives as float64. So our calls are stored by ATen's. 2.12 converts it.
"""

import json
from types import ModuleType
from typing import Any

import torch

from torch_ops._interop.after_import import after_import

_SERIALIZER = "torch._inductor.extern_node_serializer"
_CODE_WRITER = "torch._inductor.codegen.cpp_wrapper_cpu"
_UNCHECKED_CALL = "aoti_torch_proxy_executor_call_function("
_EXPORT_BFLOAT16, _ATEN_BFLOAT16 = 13, 15
# 2.11 reads only the low byte. With this added, a later torch refuses the package and does not
# convert the number a second time.
_ONLY_FOR_2_11 = 256


def register() -> None:
    after_import(_CODE_WRITER, _check_statuses)
    if str(torch.__version__).startswith("2.11."):
        after_import(_SERIALIZER, _wrap_serializer)


def _check_statuses(module: ModuleType) -> None:
    write_call = module.CppWrapperCpu.generate_fallback_kernel_with_runtime_lookup_aot

    def write_checked_call(writer: Any, operator: Any, *args: Any, **kwargs: Any) -> None:
        write_call(writer, operator, *args, **kwargs)
        line = writer.lines[-1]
        if operator.namespace == "gpuops" and str(line).startswith(_UNCHECKED_CALL):
            writer.lines[-1] = (
                f"if ({line.removesuffix(';')} != AOTI_TORCH_SUCCESS) throw std::runtime_error("
                f'"{operator.name()} failed. Its message was logged just before.");'
            )

    module.CppWrapperCpu.generate_fallback_kernel_with_runtime_lookup_aot = write_checked_call


def _aten_number(export_number: int) -> int:
    """Holds for every dtype that an operator takes."""
    return _ATEN_BFLOAT16 if export_number == _EXPORT_BFLOAT16 else export_number - 1


def _renumber(serialized: str) -> str:
    calls = json.loads(serialized)
    for call in (entry["node"] for entry in calls["nodes"]):
        for value in (argument["arg"] for argument in call["inputs"]):
            if call["target"].startswith("gpuops::") and "as_scalar_type" in value:
                value["as_scalar_type"] = _aten_number(value["as_scalar_type"]) + _ONLY_FOR_2_11
    return json.dumps(calls)


def _wrap_serializer(module: ModuleType) -> None:
    serialize = module.extern_node_json_serializer
    vars(module)["extern_node_json_serializer"] = lambda nodes: _renumber(serialize(nodes))
