"""Scatters, message passing and the graph networks built on them."""

from benchmarks.families.scatter.suites import SUITES

__all__ = ["SUITES"]
