"""Drop-in replacements for `torch.nn` modules."""

from torch_ops.nn.embedding import Embedding
from torch_ops.nn.embedding_bag import EmbeddingBag

__all__ = ["Embedding", "EmbeddingBag"]
