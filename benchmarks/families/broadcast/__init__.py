"""The broadcast family."""

from benchmarks.families.broadcast.suites import SUITES

__all__ = ["SUITES"]
