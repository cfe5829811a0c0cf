"""Many embedding tables and their optimizer, against FBGEMM."""

from benchmarks.families.tables.suites import SUITES

__all__ = ["SUITES"]
