"""Word vectors: look-up and neighbours, with gensim's names and answers."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import overload

import torch
from torch import Tensor

from torch_ops._text_files import format_suffix
from torch_ops.word2vec.checks import choose_device, integer
from torch_ops.word2vec.keys import Key, as_key, to_python
from torch_ops.word2vec.output import open_whole
from torch_ops.word2vec.queries import Term, Terms, best_rows, cosines, unit, weighted_terms
from torch_ops.word2vec.vector_file import check_vectors_name, read_vectors, write_vectors

Neighbours = list[tuple[Key, float]]


class KeyedVectors:
    """Words and their vectors, with gensim's queries. Row i of `vectors` is `index_to_key[i]`'s.

    Get one from `Word2Vec.wv`, or from a file with `KeyedVectors.load_word2vec_format`.
    """

    def __init__(self, keys: Iterable[Key] | Tensor, vectors: Tensor) -> None:
        self.index_to_key = [as_key(key) for key in keys]
        if vectors.ndim != 2 or len(vectors) != len(self.index_to_key):
            raise ValueError(
                f"vectors must have a row for each of the {len(self.index_to_key)} keys, "
                f"but has shape {list(vectors.shape)}"
            )
        self.key_to_index: dict[Key, int] = {}
        for index, key in enumerate(self.index_to_key):
            self.key_to_index.setdefault(key, index)  # Of a repeated word, gensim keeps the first.
        self.vectors = vectors

    @classmethod
    def load_word2vec_format(
        cls,
        fname: str | os.PathLike[str],
        *,
        binary: bool | None = None,
        limit: int | None = None,
        no_header: bool = False,
        encoding: str = "utf-8",
        unicode_errors: str = "strict",
        device: torch.device | str | None = None,
    ) -> "KeyedVectors":
        """Read the text or the binary format, compressed or not, whatever the file's name."""
        device = choose_device(device)
        words, vectors = read_vectors(
            fname,
            binary=binary,
            limit=integer("limit", limit, 0) if limit else None,
            no_header=no_header,
            encoding=encoding,
            unicode_errors=unicode_errors,
        )
        return cls(words, vectors.to(device))

    def save_word2vec_format(
        self, fname: str | os.PathLike[str], *, binary: bool | None = None, overwrite: bool = True
    ) -> None:
        """Write the format that the name says. The file appears whole or not at all.

        It is binary for .bin and text otherwise, unless `binary` is given. A further .gz, .bz2 or
        .xz compresses it.
        """
        check_vectors_name(Path(fname))
        if binary is None:
            binary = format_suffix(Path(fname)) == ".bin"
        with open_whole(fname, overwrite=overwrite) as file:
            write_vectors(file, self.index_to_key, self.vectors, binary=binary)

    @property
    def vector_size(self) -> int:
        return self.vectors.shape[1]

    def __len__(self) -> int:
        return len(self.index_to_key)

    def __iter__(self) -> Iterator[Key]:
        return iter(self.index_to_key)

    def __contains__(self, key: object) -> bool:
        return self._find(key) is not None

    def __getitem__(self, keys: Key | Iterable[Key] | Tensor) -> Tensor:
        """A copy of a word's vector, or a row for each of several words."""
        return self.vectors[self._indices(keys)].clone()

    def __setitem__(self, keys: Key | Iterable[Key] | Tensor, vectors: Tensor) -> None:
        """Replace the vectors of known words."""
        self.vectors[self._indices(keys)] = torch.as_tensor(vectors).detach().to(self.vectors)

    def get_index(self, key: Key) -> int:
        """The word's row in `vectors`. An unknown word raises a KeyError."""
        index = self._find(key)
        if index is None:
            raise KeyError(f"{key!r} is not in the vocabulary")
        return index

    def get_vector(self, key: Key, norm: bool = False) -> Tensor:
        """A copy of the word's vector, scaled to length 1 if `norm` is set."""
        vector = self.vectors[self.get_index(key)]
        return unit(vector) if norm else vector.clone()

    def similarity(self, w1: Key, w2: Key) -> float:
        """The cosine between two words."""
        return float(cosines(self[[w1]], self[w2]))

    def distance(self, w1: Key, w2: Key) -> float:
        """1 minus the cosine between two words."""
        return 1 - self.similarity(w1, w2)

    def n_similarity(self, ws1: Sequence[Key], ws2: Sequence[Key]) -> float:
        """The cosine between the means of two lists of words. Unknown words are ignored."""
        ws1, ws2 = ([word for word in words if word in self] for words in (ws1, ws2))
        if len(ws1) == 0 or len(ws2) == 0:
            raise ValueError("n_similarity needs a word of the vocabulary in each list")
        return float(cosines(self[list(ws1)].mean(0, keepdim=True), self[list(ws2)].mean(0)))

    def doesnt_match(self, words: Iterable[Key]) -> Key:
        """The word farthest from the mean direction of them all. Unknown words are ignored."""
        known = [word for word in words if word in self]
        if not known:
            raise ValueError("doesnt_match needs a word of the vocabulary")
        directions = unit(self[known])
        return min(zip(cosines(directions, directions.sum(0)).tolist(), known, strict=True))[1]

    @overload
    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int = 10,
        *,
        restrict_vocab: int | None = None,
    ) -> Neighbours: ...

    @overload
    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        *,
        topn: None,
        restrict_vocab: int | None = None,
    ) -> Tensor: ...

    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int | None = 10,
        *,
        restrict_vocab: int | None = None,
    ) -> Neighbours | Tensor:
        """The other words nearest by cosine to the sum of `positive` less that of `negative`.

        A word counts at length 1, and a vector as it is. With `topn=None`, the result is every
        word's cosine.
        """
        terms = weighted_terms(positive, 1) + weighted_terms(negative, -1)
        if not terms:
            raise ValueError("most_similar needs a positive or a negative word")
        query = torch.stack([weight * self._vector_of(term) for term, weight in terms]).sum(0)
        scores = cosines(self.vectors[: restrict_vocab or None], query)
        if topn is None:
            return scores
        if not isinstance(topn, int | Integral):
            raise TypeError(f"topn must be an integer or None, but got {topn!r}")
        given = {self.get_index(term) for term, _ in terms if not isinstance(term, Tensor)}
        return [(self.index_to_key[row], cosine) for row, cosine in best_rows(scores, topn, given)]

    def similar_by_word(
        self, word: Key, topn: int = 10, restrict_vocab: int | None = None
    ) -> Neighbours:
        """The `topn` other words nearest to `word`, each with its cosine."""
        return self.most_similar([word], topn=topn, restrict_vocab=restrict_vocab)

    def similar_by_vector(
        self, vector: Tensor, topn: int = 10, restrict_vocab: int | None = None
    ) -> Neighbours:
        """The `topn` words nearest to `vector`, each with its cosine."""
        return self.most_similar([vector], topn=topn, restrict_vocab=restrict_vocab)

    @cached_property
    def _has_integer_words(self) -> bool:
        return any(not isinstance(key, str) for key in self.index_to_key)

    def _find(self, key: object) -> int | None:
        word = to_python(key)
        if not isinstance(word, Key):
            return None
        if word in self.key_to_index:
            return self.key_to_index[word]
        # Where words are ids, taking an unknown one as an index would give another word's vector.
        if isinstance(word, int) and 0 <= word < len(self) and not self._has_integer_words:
            return int(word)
        return None

    def _indices(self, keys: Key | Iterable[Key] | Tensor) -> int | list[int]:
        words = to_python(keys)
        if isinstance(words, str) or not isinstance(words, Iterable):
            return self.get_index(as_key(words))
        return [self.get_index(word) for word in words]

    def _vector_of(self, term: Term) -> Tensor:
        if not isinstance(term, Tensor):
            return self.get_vector(term, norm=True)
        if term.shape != (self.vector_size,):
            raise ValueError(
                f"a vector must have shape {[self.vector_size]}, but has {list(term.shape)}"
            )
        return term.to(self.vectors)
