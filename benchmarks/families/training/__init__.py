"""Embeddings as a training loop uses them: micro-batches, bags and a whole model."""

from benchmarks.families.training.suites import SUITES

__all__ = ["SUITES"]
