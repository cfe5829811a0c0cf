"""The bytes that each embedding operator must move, which set its floor."""

import torch
from torch import Tensor

from benchmarks.families.embedding.inputs import Batch


def backward_bytes(batch: Batch) -> int:
    """Reads the ids and the gradient's unpadded rows; writes the whole table."""
    rows_moved = len(_unpadded_ids(batch)) + batch.workload.rows
    return batch.ids.nbytes + rows_moved * batch.workload.row_bytes


def accumulate_bytes(batch: Batch) -> int:
    """Reads the ids and the gradient's unpadded rows; reads and writes each row that is hit."""
    ids = _unpadded_ids(batch)
    return batch.ids.nbytes + (len(ids) + 2 * _distinct(ids)) * batch.workload.row_bytes


def lookup_bytes(batch: Batch) -> int:
    """Reads the ids and each row that is hit; writes a row for each id."""
    return batch.ids.nbytes + (_distinct(batch.ids) + len(batch.ids)) * batch.workload.row_bytes


def _unpadded_ids(batch: Batch) -> Tensor:
    padding_idx = batch.workload.padding_idx
    return batch.ids if padding_idx is None else batch.ids[batch.ids != padding_idx]


def _distinct(ids: Tensor) -> int:
    return len(torch.unique(ids))
