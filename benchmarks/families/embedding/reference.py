"""Checks an accumulated table against float64 sums."""

import torch
from torch import Tensor

from benchmarks.checks import WrongResultError, check_shape_and_dtype, first_true, sum_tolerance
from benchmarks.families.embedding.inputs import Batch

# Columns are checked in blocks of this many gradient elements: 256 MB in float64.
BLOCK_ELEMENTS = 2**25


def check_accumulated(actual: Tensor, initial: Tensor, batch: Batch) -> None:
    """Raises unless every element of `actual` is `initial` plus the batch's gradient rows."""
    check_shape_and_dtype(actual, initial)
    # Summing only the rows that are hit keeps the reference small when the table is huge.
    hit_rows, slots = torch.unique(batch.ids, return_inverse=True)
    padding_idx = batch.workload.padding_idx

    changed = (actual != initial).any(dim=1)
    changed[hit_rows if padding_idx is None else hit_rows[hit_rows != padding_idx]] = False
    if (position := first_true(changed)) is not None:
        raise WrongResultError(f"row {position[0]} has no gradient, but it changed")

    block_width = max(BLOCK_ELEMENTS // len(batch.ids), 1)
    for start in range(0, batch.workload.dim, block_width):
        columns = slice(start, start + block_width)
        terms = batch.grad[:, columns].double()
        if padding_idx is not None:
            terms = terms.masked_fill((batch.ids == padding_idx)[:, None], 0)
        before = initial[hit_rows, columns].double()
        exact = before.index_add(0, slots, terms)
        magnitude = before.abs().index_add_(0, slots, terms.abs())
        got = actual[hit_rows, columns].double()
        # A NaN fails this comparison, as it should.
        is_close = (got - exact).abs_() <= sum_tolerance(exact, magnitude, actual.dtype)
        if (position := first_true(~is_close)) is not None:
            slot, column = position
            raise WrongResultError(
                f"element [{hit_rows[slot].item()}, {start + column}] is {got[position].item()}, "
                f"expected {exact[position].item()}"
            )
