"""Read the terms of a query in the forms that gensim takes, and rank rows by cosine."""

from collections.abc import Collection, Iterable
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from torch_ops.word2vec.keys import Key, as_key, to_python

Term = Key | Tensor  # A word, its index, or a vector.
Terms = Term | Iterable[Term | tuple[Term, float]] | None
ELEMENTS_AT_ONCE = 1 << 24  # Bounds the temporary of a query on a large table.


def weighted_terms(terms: Terms, default_weight: float) -> list[tuple[Term, float]]:
    """As in gensim, a term's own weight replaces the default, sign and all."""
    if terms is None:
        return []
    is_one_array = _is_numeric_array(terms) and getattr(terms, "ndim", 0) < 2
    if isinstance(terms, str) or is_one_array or not isinstance(terms, Iterable):
        return [(_term(terms), default_weight)]
    return [_weighted(item, default_weight) for item in terms]


def unit(vectors: Tensor) -> Tensor:
    """Each vector at length 1, or 0 if it was."""
    return vectors / _lengths(vectors)[..., None]


def cosines(vectors: Tensor, query: Tensor) -> Tensor:
    # A matrix product would round by TF32 or autocast, and may give equal rows unequal results.
    direction, rows = unit(query), max(1, ELEMENTS_AT_ONCE // len(query))
    return torch.cat([(part * direction).sum(1) / _lengths(part) for part in vectors.split(rows)])


def best_rows(scores: Tensor, count: int, excluded: Collection[int]) -> list[tuple[int, float]]:
    """The highest scores with their rows. Ties go to the lowest row, and NaN comes last."""
    wanted = min(count + len(excluded), len(scores))
    if count < 1 or wanted == 0:
        return []
    ranks = scores.nan_to_num(-torch.inf)
    rows = (ranks >= ranks.topk(wanted).values[-1]).nonzero().flatten()
    rows = rows[ranks[rows].argsort(descending=True, stable=True)[:wanted]]
    best = zip(rows.tolist(), scores[rows].tolist(), strict=True)
    return [(row, score) for row, score in best if row not in excluded][:count]


def _lengths(vectors: Tensor) -> Tensor:
    lengths: Tensor = torch.linalg.vector_norm(vectors, dim=-1)
    return lengths.masked_fill(lengths == 0, 1)


def _weighted(item: object, default_weight: float) -> tuple[Term, float]:
    if not isinstance(item, tuple | list):
        return _term(item), default_weight
    weight = to_python(item[1]) if len(item) == 2 else None
    if not isinstance(weight, Real):
        raise TypeError(f"a weighted term must be (word or vector, weight), but got {item!r:.60}")
    return _term(item[0]), float(weight)


def _term(value: Any) -> Term:
    if not _is_numeric_array(value):
        return as_key(value)
    array = value.detach() if isinstance(value, Tensor) else torch.tensor(value.tolist())
    return as_key(value) if array.ndim == 0 and not array.is_floating_point() else array


def _is_numeric_array(value: object) -> bool:
    """gensim's vectors are NumPy arrays, and NumPy may not be installed."""
    kind = getattr(getattr(value, "dtype", None), "kind", None)
    return isinstance(value, Tensor) or kind in ("f", "i", "u")
