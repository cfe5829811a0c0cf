"""Optimizers that sum each row's gradient and update the row in the same kernel.

Use them with `torch_ops.nn.EmbeddingTables`, whose tables then need no gradient of their own size.
They take ordinary dense and sparse gradients too, so one optimizer can serve a whole model.

float16 and bfloat16 parameters are rounded stochastically, with noise that `seed` decides.
`stochastic_rounding=False` rounds to the nearest value instead.
"""

from torch_ops.optim._clip import clip_grad_norm_
from torch_ops.optim._optimizers import SGD, Adagrad, RowwiseAdagrad, SparseAdam

__all__ = ["SGD", "Adagrad", "RowwiseAdagrad", "SparseAdam", "clip_grad_norm_"]
