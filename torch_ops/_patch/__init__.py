"""Moves a model's lookups to gpuops and back, without changing any module's class."""

from torch_ops._patch.convert import is_patched, patch, unpatch
from torch_ops._patch.mark import build_and_mark as _build_and_patch  # The name in 0.1.0's pickles.

__all__ = ["_build_and_patch", "is_patched", "patch", "unpatch"]
