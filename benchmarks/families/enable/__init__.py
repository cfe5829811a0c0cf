"""Whole steps of unchanged models, without and with `torch_ops.enable()`."""

from benchmarks.families.enable.suites import SUITES

__all__ = ["SUITES"]
