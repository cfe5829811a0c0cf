"""Train word vectors with `word2vec_step_`, through gensim's names and defaults."""

from torch_ops.word2vec.keyed_vectors import KeyedVectors
from torch_ops.word2vec.model import Word2Vec

__all__ = ["KeyedVectors", "Word2Vec"]
