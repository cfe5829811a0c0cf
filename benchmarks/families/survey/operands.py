"""Descriptions of tensors, which are cheap to draw, and the tensors themselves."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

SHORT_NAMES = {"float": "f", "bfloat": "bf", "int": "i", "uint": "u"}


@dataclass(frozen=True)
class Values:
    shape: tuple[int, ...]
    dtype: torch.dtype
    # The dims from the outermost in memory, if that is not their own order.
    order: tuple[int, ...] | None = None
    # Unused elements after each innermost run, or one after each element.
    gap: int = 0
    step: int = 1

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __str__(self) -> str:
        name = str(self.dtype).removeprefix("torch.")
        kind = name.rstrip("0123456789")
        layout = (
            "".join(map(str, self.order or ())),
            self.gap or "",
            (self.step - 1 and self.step) or "",
        )
        marks = "".join(
            f"{mark}{value}" for mark, value in zip("^+:", layout, strict=True) if value
        )
        return (
            f"{SHORT_NAMES[kind]}{name.removeprefix(kind)}[{'x'.join(map(str, self.shape))}]{marks}"
        )

    def make(self, device: torch.device) -> Tensor:
        order = self.order or tuple(range(len(self.shape)))
        *outer, inner = (self.shape[dim] for dim in order)
        stored = torch.empty(*outer, inner * self.step + self.gap, dtype=self.dtype, device=device)
        # With a mean of 1, sums do not cancel, so their errors can be judged by their size.
        stored.normal_(1) if stored.is_floating_point() else stored.random_(100)
        tensor = stored[..., : inner * self.step : self.step]
        return tensor.permute([order.index(dim) for dim in range(len(order))])


@dataclass(frozen=True)
class Ids:
    count: int
    rows: int
    is_skewed: bool
    is_sorted: bool = False

    @property
    def nbytes(self) -> int:
        return 8 * self.count

    @property
    def rows_hit(self) -> int:
        """About as many as are expected."""
        if not self.is_skewed:
            return round(-self.rows * math.expm1(-self.count / self.rows))
        certain = min(self.count / math.log(self.rows + 1), self.rows)
        return min(round(certain * (1 + math.log(self.rows / certain))), self.count)

    def __str__(self) -> str:
        return f"{self.count} {'zipf' if self.is_skewed else 'uniform'} ids<{self.rows}"

    def make(self, device: torch.device) -> Tensor:
        if self.is_skewed:
            ranks = ((self.rows + 1) ** torch.rand(self.count, device=device)).long() - 1
            ids = ranks * 2_147_483_647 % self.rows  # A prime shuffles the rows.
        else:
            ids = torch.randint(self.rows, [self.count], device=device)
        return ids.sort().values if self.is_sorted else ids


@dataclass(frozen=True)
class Offsets:
    """The bounds of `count` lists of random lengths, which hold `total` elements."""

    count: int
    total: int

    @property
    def nbytes(self) -> int:
        return 8 * self.count

    def __str__(self) -> str:
        return f"{self.count} lists"

    def make(self, device: torch.device) -> Tensor:
        offsets = Ids(self.count + 1, self.total + 1, False, is_sorted=True).make(device)
        offsets[0], offsets[-1] = 0, self.total
        return offsets


Operand = Values | Ids | Offsets
