"""The selections: top-k and nearest neighbours."""

from benchmarks.families.select.suites import SUITES

__all__ = ["SUITES"]
