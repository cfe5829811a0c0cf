"""Optimizers that sum each row's gradient and update the row in the same kernel."""

from torch_ops.optim._clip import clip_grad_norm_
from torch_ops.optim._optimizers import SGD, Adagrad, RowwiseAdagrad, SparseAdam

__all__ = ["SGD", "Adagrad", "RowwiseAdagrad", "SparseAdam", "clip_grad_norm_"]
