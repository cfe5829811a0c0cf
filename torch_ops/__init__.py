"""gpuops: importing this package registers the operators in `torch.ops.gpuops`."""

from torch_ops import _cpu_only, _interop, _library, nn
from torch_ops._library import BuildInfo, build_info
from torch_ops._patch import is_patched, patch, unpatch
from torch_ops._plan_reduce import ReducePlan, plan_reduce

__all__ = [
    "BuildInfo",
    "ReducePlan",
    "build_info",
    "is_patched",
    "nn",
    "patch",
    "plan_reduce",
    "unpatch",
]
__version__ = build_info().version

_library.load()
_interop.register()
if _cpu_only_reason := build_info().cpu_only_reason:
    _cuda_refusals = _cpu_only.explain(_cpu_only_reason)
