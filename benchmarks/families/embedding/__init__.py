"""The embedding family."""

from benchmarks.families.embedding.suites import SUITES

__all__ = ["SUITES"]
