"""What vmap hands to a rule."""

from typing import Protocol

from torch import Tensor

InDims = tuple[int | None, ...]


class Batch(Protocol):
    batch_size: int


def batch_first(tensor: Tensor, dim: int | None, batch: Batch) -> Tensor:
    return tensor.expand(batch.batch_size, *tensor.shape) if dim is None else tensor.movedim(dim, 0)


def meta_sample(tensor: Tensor, dim: int | None) -> Tensor:
    """Stands for one sample in a call that finds bad arguments, which joining would hide."""
    shape = [size for axis, size in enumerate(tensor.shape) if axis != dim]
    return tensor.new_empty(shape, device="meta")
