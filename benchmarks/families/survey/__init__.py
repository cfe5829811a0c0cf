"""Seeded random cases of every family, which find the shapes where we lose."""

from benchmarks.families.survey.suites import SUITES, suites_for

__all__ = ["SUITES", "suites_for"]
