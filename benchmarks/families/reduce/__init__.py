"""The reduction family."""

from benchmarks.families.reduce.suites import SUITES

__all__ = ["SUITES"]
