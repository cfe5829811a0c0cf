"""Drop-in replacements for `torch.nn` modules."""

from torch_ops.nn.embedding import Embedding

__all__ = ["Embedding"]
