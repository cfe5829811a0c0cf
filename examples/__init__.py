"""Programs that use gpuops: `python -m examples.NAME --help`."""
