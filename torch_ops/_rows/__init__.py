"""How a table's gradient gets from a backward to `torch_ops.optim` without being written out."""
