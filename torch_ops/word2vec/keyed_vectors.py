"""Trained vectors: look-up, neighbours and the word2vec text format."""

import os
from collections.abc import Iterator, Sequence
from numbers import Integral
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_ops.word2vec.output import open_whole

Term = str | int | Tensor  # A word, its index, or a vector.
ROWS_PER_WRITE = 1024


class KeyedVectors:
    """Row i of `vectors` belongs to `index_to_key[i]`."""

    def __init__(self, keys: Sequence[str], vectors: Tensor) -> None:
        self.index_to_key = list(keys)
        self.key_to_index = {key: index for index, key in enumerate(keys)}
        self.vectors = vectors

    @property
    def vector_size(self) -> int:
        return self.vectors.shape[1]

    def __len__(self) -> int:
        return len(self.index_to_key)

    def __iter__(self) -> Iterator[str]:
        return iter(self.index_to_key)

    def __contains__(self, key: object) -> bool:
        return key in self.key_to_index

    def __getitem__(self, keys: str | int | Sequence[str | int]) -> Tensor:
        if isinstance(keys, str | int | Integral):
            return self.vectors[self.get_index(keys)]
        return self.vectors[[self.get_index(key) for key in keys]]

    def get_index(self, key: str | int) -> int:
        if key in self.key_to_index:
            return self.key_to_index[key]
        if isinstance(key, int | Integral) and 0 <= int(key) < len(self):
            return int(key)
        raise KeyError(f"{key!r} is not in the vocabulary")

    def similarity(self, w1: str | int, w2: str | int) -> float:
        return float(F.cosine_similarity(self[w1], self[w2], dim=0))

    def most_similar(
        self,
        positive: Term | Sequence[Term] | None = None,
        negative: Term | Sequence[Term] | None = None,
        topn: int = 10,
        *,
        restrict_vocab: int | None = None,
    ) -> list[tuple[str, float]]:
        """The other words nearest by cosine to the sum of `positive` less that of `negative`."""
        if not isinstance(topn, int | Integral):
            raise TypeError(f"topn must be an integer, but got {topn!r}")
        signed = [(1, term) for term in _listed(positive)]
        signed += [(-1, term) for term in _listed(negative)]
        if not signed:
            raise ValueError("most_similar needs a positive or a negative word")
        query = torch.zeros_like(self.vectors[0])
        given = set()
        for sign, term in signed:
            if not isinstance(term, Tensor):
                given.add(self.get_index(term))
            elif term.shape != query.shape:
                raise ValueError(
                    f"a vector must have shape {list(query.shape)}, but has {list(term.shape)}"
                )
            vector = term.to(query) if isinstance(term, Tensor) else self[term]
            query += sign * F.normalize(vector, dim=0)

        cosines = F.normalize(self.vectors[:restrict_vocab]) @ F.normalize(query, dim=0)
        values, indices = cosines.topk(min(max(topn, 0) + len(given), len(cosines)))
        nearest = zip(indices.tolist(), values.tolist(), strict=True)
        return [(self.index_to_key[i], cosine) for i, cosine in nearest if i not in given][:topn]

    def save_word2vec_format(self, fname: str | os.PathLike[str], *, binary: bool = False) -> None:
        """Write the text format in UTF-8. The file appears whole or not at all."""
        if binary:
            raise ValueError("only the text format is written, so binary must be False")
        words = [str(key) for key in self.index_to_key]
        for word in words:
            if word.split() != [word]:
                raise ValueError(
                    f"the word2vec format cannot hold {word!r}: a word must be neither empty "
                    "nor contain whitespace"
                )
        line = "%s" + " %.9g" * self.vector_size + "\n"  # Nine digits identify a float32.
        with open_whole(Path(fname)) as file:
            file.write(f"{len(words)} {self.vector_size}\n")
            for start in range(0, len(words), ROWS_PER_WRITE):
                part = slice(start, start + ROWS_PER_WRITE)
                rows = zip(words[part], self.vectors[part].tolist(), strict=True)
                file.writelines(line % (word, *row) for word, row in rows)


def _listed(terms: Term | Sequence[Term] | None) -> list[Term]:
    if terms is None:
        return []
    if isinstance(terms, str | int | Integral | Tensor):
        return [terms]
    if _is_float_array(terms):
        return [torch.tensor(terms)]
    return [torch.tensor(term) if _is_float_array(term) else term for term in terms]


def _is_float_array(value: object) -> bool:
    """gensim's vectors are NumPy arrays, and NumPy may not be installed."""
    return getattr(getattr(value, "dtype", None), "kind", None) == "f"
