"""Notice training that has blown up, and undo it."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

MAX_WEIGHT = 1000.0  # Sound training stays under about 30, even over a thousand epochs.
MAX_LOSS = 5 * math.log(2)  # of a target: five times that of an untrained model


def largest_weight(tables: Sequence[Tensor]) -> float:
    """The largest magnitude, with NaN as infinity."""
    ends = torch.stack([end for table in tables for end in table.detach().aminmax()])
    return float(ends.abs().nan_to_num(math.inf).max())


class DivergenceGuard:
    """Puts the tables back as they were if the block leaves them diverged, however it ends."""

    def __init__(self, tables: Sequence[Tensor], rate: float) -> None:
        self._tables, self._rate = tables, rate
        self._losses: Sequence[Tensor] = ()
        self._targets = 0

    def __enter__(self) -> None:
        self._before = [table.to("cpu", copy=True) for table in self._tables]
        self._largest_before = largest_weight(self._tables)

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if not self._has_diverged():
            return
        for table, before in zip(self._tables, self._before, strict=True):
            table.copy_(before)
        if error_type is None:
            raise ValueError(f"training diverged: try an alpha below {self._rate}")

    def record(self, losses: Sequence[Tensor], targets: int) -> None:
        """Keep the latest chunk's losses, without waiting for the device."""
        self._losses, self._targets = losses, targets

    def _has_diverged(self) -> bool:
        largest = largest_weight(self._tables)
        is_worse_than_chance = sum(map(float, self._losses)) > MAX_LOSS * self._targets
        # A sound model also has a high loss on text that surprises it, but its weights stay put.
        return largest > MAX_WEIGHT or (is_worse_than_chance and largest > 2 * self._largest_before)
