"""Makes an AOTInductor package pass the right dtype to the operators on torch 2.11.

A package stores a custom operator's dtype by torch.export's numbering, and 2.11's runtime reads
that as ATen's: float32 arrives as float64. So our calls are stored by ATen's. 2.12 converts it.
"""

import json
from types import ModuleType

import torch

from torch_ops._after_import import after_import

_SERIALIZER = "torch._inductor.extern_node_serializer"
_EXPORT_BFLOAT16, _ATEN_BFLOAT16 = 13, 15
# 2.11 reads only the low byte. With this added, a later torch refuses the package and does not
# convert the number a second time.
_ONLY_FOR_2_11 = 256


def correct() -> None:
    if str(torch.__version__).startswith("2.11."):
        after_import(_SERIALIZER, _wrap_serializer)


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
