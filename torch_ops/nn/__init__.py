"""Drop-in replacements for `torch.nn` modules, and a layer of many tables."""

from torch_ops.nn.embedding import Embedding
from torch_ops.nn.embedding_bag import EmbeddingBag
from torch_ops.nn.embedding_tables import EmbeddingTables

__all__ = ["Embedding", "EmbeddingBag", "EmbeddingTables"]
