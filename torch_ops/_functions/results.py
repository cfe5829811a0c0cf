"""The results that have more than one tensor."""

from typing import NamedTuple

from torch import Tensor
from torch.utils._pytree import _register_namedtuple


class ValuesAndIndices(NamedTuple):
    """What `sort` and `topk` return, and `max` and `min` along a dim."""

    values: Tensor
    indices: Tensor


class DistancesAndIndices(NamedTuple):
    """What `nearest` returns."""

    distances: Tensor
    indices: Tensor


class KeysAndValues(NamedTuple):
    """What `sort_by_key` returns."""

    keys: Tensor
    values: Tensor


class ValuesAndMaxPositions(NamedTuple):
    """What `embedding_bag_max` returns."""

    values: Tensor
    max_positions: Tensor


# torch.export cannot save a program that returns an unregistered named tuple, and has no public
# way to register one. Saved files hold these names.
for _result in (ValuesAndIndices, DistancesAndIndices, KeysAndValues, ValuesAndMaxPositions):
    _register_namedtuple(_result, serialized_type_name=f"torch_ops.{_result.__name__}")
