"""Measures gpuops and its peers in one run: `python -m benchmarks --help`."""
