"""Inputs for the reductions, and cases that reach every kernel."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch

import torch_ops
from support.cases import assert_each as assert_each_case
from support.cases import varied as every_variant
from support.compare import (
    HALF_DTYPES,
)
from support.layouts import contiguous, misaligned, strided, transposed, trimmed
from support.reduce import (
    EXTREMA,
    FOLDS,
    can_reduce,
    run,
)
from support.reduce_reference import check, kept_dims


def small_integers(shape, dtype, device):
    """Odd numbers from -3 to 3: float32 sums are exact, and any lost or repeated one shows."""
    return (2 * torch.randint(4, shape, device=device) - 3).to(dtype)


def scattered_magnitudes(shape, dtype, device):
    """Sums of these round at most additions, even of half types, so the order shows in the bits."""
    scales = torch.empty(shape, device=device).uniform_(-12, 1).exp()
    precise = torch.promote_types(dtype, torch.float32)
    return (torch.randn(shape, dtype=precise, device=device) * scales).to(dtype)


def telling_values(op, shape, length, dtype, device):
    """Values for which `op` over `length` elements stays in range and shows a wrong padding."""
    if dtype == torch.bool:
        # About half of the outputs meet an element that decides them.
        is_rare = torch.rand(shape, device=device) < 0.7 / max(length, 1)
        return ~is_rare if op == "prod" or "min" in op else is_rare
    if not dtype.is_floating_point:
        if op == "logsumexp":
            return torch.randint(9, shape, dtype=dtype, device=device)
        limits = torch.iinfo(dtype)
        values = torch.randint(limits.min, limits.max, shape, dtype=dtype, device=device)
        return values | 1 if op == "prod" else values  # Even factors would wrap around to zero.
    normal = torch.randn(shape, dtype=torch.promote_types(dtype, torch.float32), device=device)
    if op == "prod":
        signs = small_integers(shape, normal.dtype, device).sign()
        return (signs * (normal / (2 * math.sqrt(max(length, 1)))).exp()).to(dtype)
    if op in EXTREMA:
        return (-normal.exp() if "max" in op else normal.exp()).to(dtype)
    return (normal - 5 if op == "logsumexp" else normal).to(dtype)


def stored_as(*order):
    """The layout whose dims lie in memory in `order`, the slowest first."""

    def layout(tensor):
        return contiguous(tensor.permute(order)).permute([*map(order.index, range(len(order)))])

    layout.__name__ = f"stored_as{order}"
    return layout


@dataclass(frozen=True)
class Case:
    """One call, short of its values and its device."""

    shape: tuple[int, ...]
    dims: tuple[int, ...]
    layout: Callable = contiguous
    splits: int | None = None
    op: str = "sum"
    dtype: torch.dtype = torch.float32
    map: str = "identity"

    @property
    def length(self):
        return math.prod(self.shape[dim] for dim in self.dims)

    @property
    def outputs(self):
        return math.prod(self.shape[dim] for dim in kept_dims(len(self.shape), self.dims))

    @property
    def options(self):
        if self.op not in FOLDS or (self.map, self.splits) == ("identity", None):
            return {}
        return {"map": self.map, "splits": self.splits}

    def varied(self, **choices):
        """This case with every combination of `choices` that its operator can take."""
        return [
            case
            for case in every_variant([self], **choices)
            if can_reduce(case.op, len(case.shape), case.dims)
            and (case.op != "mean" or case.dtype.is_floating_point)
        ]

    def input(self, device):
        return self.layout(telling_values(self.op, self.shape, self.length, self.dtype, device))

    def from_rows(self, rows):
        """The input of which `rows` is `as_rows`."""
        order = [*kept_dims(len(self.shape), self.dims), *self.dims]
        permuted = rows.reshape([self.shape[dim] for dim in order])
        return self.layout(permuted.permute([*map(order.index, range(len(order)))]))

    def run(self, x):
        return run(self.op, x, self.dims, **self.options)

    def check(self, x, **options):
        __tracebackhide__ = True
        return check(self.op, x, self.dims, **self.options, **options)

    def plan(self):
        x = self.layout(torch.empty(self.shape, dtype=self.dtype, device="meta"))
        op = {"max.dim": "argmax", "min.dim": "argmin", "max": "amax", "min": "amin"}
        return torch_ops.plan_reduce(x, self.dims, self.splits, op.get(self.op, self.op))

    def __str__(self):
        call = f"{self.op} {self.options or ''}".strip()
        return f"{call} over {self.dims} of {self.layout.__name__} {self.dtype} {self.shape}"


def varied(cases, **choices):
    return [variant for case in cases for variant in case.varied(**choices)]


def assert_each(cases, test):
    """Run `test` on all of `cases`, then report some that failed, with their plans."""
    __tracebackhide__ = True
    assert_each_case(cases, test, describe=lambda case: f"{case}\n    {case.plan()}")


def check_each(cases, device):
    """Check each case on telling values; a floating-point sum, on small integers and exactly."""
    __tracebackhide__ = True

    def test(case):
        if case.op != "sum" or not case.dtype.is_floating_point:
            case.check(case.input(device))
            return
        # Rounding to a half type would hide a lost element in a long sum.
        widen = {"dtype": torch.float32} if case.dtype in HALF_DTYPES and case.length > 500 else {}
        x = case.layout(small_integers(case.shape, case.dtype, device))
        case.check(x, exactly=True, **widen)

    assert_each(cases, test)


def around(*values):
    return sorted({value + step for value in values for step in (-1, 0, 1)} - {0})


def lengths_up_to(limit):
    """All short lengths; then, at each power of two, its neighbours and two aligned lengths."""
    powers = [2**exponent for exponent in range(6, limit.bit_length())]
    aligned = [length for power in powers for length in (power + 16, 3 * power // 4)]
    return sorted({*range(1, 41), *around(*powers), *aligned})


# By CUDA strategy, a small case for each way through it. They have those plans in float32.
STRATEGIES = {
    "elementwise": [
        Case((1001, 3), (1,)),
        Case((4, 1024), (0,)),
        Case((7, 2, 33), (1,), trimmed),
    ],
    "short_rows": [Case((333, 13), (1,)), Case((130, 4, 4), (1, 2))],
    "rows": [
        Case((67, 256), (1,)),
        Case((67, 101), (1,), misaligned),
        Case((5, 4096), (1,)),
        Case((3, 20_001), (1,), splits=1),
        Case((2, 70_001), (1,), splits=5),
        Case((777,), (0,)),
        Case((300_003,), (0,), misaligned),
        Case((37, 3001), (0, 1), trimmed),
        Case((9, 500), (1,), strided, splits=1),
    ],
    "gathered": [
        Case((37, 201), (0, 1), trimmed),
        Case((9, 500), (1,), strided),
        Case((3, 30_001), (1,), strided),
        Case((3, 5001), (0, 1), transposed),
        Case((5001, 3), (0, 1), transposed),
        Case((63, 1001), (0, 1), transposed),
        Case((33, 1001), (0, 1), transposed),
        Case((67, 3001), (0, 1), transposed),
        Case((255, 511), (0, 1), transposed),
        Case((3, 41, 7, 130), (1, 2, 3), stored_as(0, 3, 1, 2)),
    ],
    "outer_and_inner": [
        Case((6, 5, 256), (0, 2)),
        Case((6, 5, 131), (0, 2)),
        Case((300, 2, 136), (0, 2), splits=3),
    ],
    "folded_columns": [Case((300, 16, 3, 3), (0, 2, 3)), Case((256, 512), (0, 1), transposed)],
    "columns": [
        Case((100, 256), (0,)),
        Case((100, 131), (0,)),
        Case((5001, 16), (0,), splits=7),
        Case((30_001, 3), (0,)),
        Case((9001, 3), (0,), splits=2),
        Case((5, 7, 64), (1,)),
        Case((7, 5, 9, 64), (0, 2)),
    ],
}
# More kept and more reduced dims than the kernels index.
MANY_DIMS = Case((2,) * 18, tuple(range(0, 18, 2)))
PATHS = [*itertools.chain(*STRATEGIES.values()), MANY_DIMS]
