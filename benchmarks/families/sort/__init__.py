"""The sort family."""

from benchmarks.families.sort.suites import SUITES

__all__ = ["SUITES"]
