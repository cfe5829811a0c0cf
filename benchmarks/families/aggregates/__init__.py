"""The aggregates family."""

from benchmarks.families.aggregates.suites import SUITES

__all__ = ["SUITES"]
