"""Batches for the aggregates, and their float64 references."""

import dataclasses
import itertools
from collections.abc import Callable

import torch

from support.cases import naming
from support.compare import assert_rounded_once, assert_same_bits, summation_slack
from support.layouts import LAYOUTS, WRITABLE_LAYOUTS, assert_gaps_untouched, contiguous

ops = torch.ops.gpuops

DOT, AXPY, MM = OPERATORS = ("multi_dot", "multi_axpy_", "multi_mm")

# tests/host/aggregates_test.cpp checks that the plans agree.
PAIR_TILE_BYTES = 16384
PARTIALS_PER_STEP = 2048
TILE_WIDTH = 64
TILE_DEPTH = 32
MAX_RUN_DEPTH = 2048
SMALLEST_FOR_CUBLAS = (512, 64, 1024)


def normal(shape, dtype, device):
    return torch.randn(shape, dtype=dtype, device=device)


def integers(shape, dtype, device):
    """-2, -1, 1 and 2. Their sums are exact, so one missing term shows."""
    values = torch.randint(-2, 2, shape, dtype=dtype, device=device)
    return values + (values >= 0)


@dataclasses.dataclass(frozen=True)
class Item:
    shape: tuple[int, ...]  # of a product: rows, depth and columns
    dtype: torch.dtype = torch.float32
    first_layout: Callable = contiguous
    second_layout: Callable = contiguous

    def __str__(self):
        layouts = f"{self.first_layout.__name__} and {self.second_layout.__name__}"
        return f"{list(self.shape)} {self.dtype}, {layouts}"


def items_of(shapes, dtype=torch.float32, *layouts):
    return [Item(tuple(shape), dtype, *layouts) for shape in shapes]


def first_layouts(op):
    return WRITABLE_LAYOUTS if op == AXPY else LAYOUTS


def in_every_layout(op, shape, dtype):
    return [Item(shape, dtype, *pair) for pair in itertools.product(first_layouts(op), LAYOUTS)]


def mixed_items(op, dtype=torch.float32):
    """A few items that reach all of an operator's kernels, with empty ones between them."""
    if op == MM:
        shapes = [(3, 5, 7), (0, 4, 2), (65, 33, 70), (2, 0, 3), (3, MAX_RUN_DEPTH + 9, 2)]
        shapes += [(4, 3, 0), (1, 1, 1), (16, 16, 16)]
    else:
        shapes = [(7,), (0,), (), (131, 67), (3, 0, 2), (2, 3, 5), (64,)]
    layouts = itertools.cycle(first_layouts(op))
    plain = items_of(shapes, dtype)
    return plain + [Item(shape, dtype, next(layouts), next(layouts)) for shape in shapes]


class Batch:
    """The arguments of a call. multi_axpy_ writes `firsts`."""

    def __init__(self, op, items, device, fill=normal):
        self.op, self.items, self.fill = op, items, fill
        self.firsts, self.seconds = [], []
        for item in items:
            first, second = (item.shape[:2], item.shape[1:]) if op == MM else (item.shape,) * 2
            self.firsts.append(item.first_layout(fill(first, item.dtype, device)))
            self.seconds.append(item.second_layout(fill(second, item.dtype, device)))
        self.alpha = fill([len(items)], torch.float32, device)
        self.originals = [x.clone() for x in self.firsts] if op == AXPY else self.firsts

    def arguments(self):
        return (self.firsts, self.seconds, *([self.alpha] if self.op == AXPY else []))

    def run(self, call=None):
        """One result for each item. multi_axpy_'s are its arguments."""
        results = (call or getattr(ops, self.op))(*self.arguments())
        return self.firsts if self.op == AXPY else results

    def run_only(self, positions):
        """A call with some of the items, on their original values. The results are copies."""
        firsts = [self.firsts[i] for i in positions]
        seconds = [self.seconds[i] for i in positions]
        if self.op != AXPY:
            return list(getattr(ops, self.op)(firsts, seconds))
        torch._foreach_copy_(firsts, [self.originals[i] for i in positions])
        ops.multi_axpy_(firsts, seconds, self.alpha[list(positions)])
        return [y.clone() for y in firsts]

    def assert_right(self, results):
        __tracebackhide__ = True
        assert len(results) == len(self.items)
        for position, result in enumerate(results):
            with naming(f"{self.op}, item {position} of {len(results)} ({self.items[position]})"):
                self._assert_item_right(position, result)

    def _assert_item_right(self, position, result):
        item, first = self.items[position], self.originals[position]
        dtype = item.dtype
        if self.op == DOT:
            dtype = max((each.dtype for each in self.items), key=lambda each: each.itemsize)
            dtype = torch.promote_types(dtype, torch.float32)
        assert (result.dtype, result.device) == (dtype, first.device)
        alpha = self.alpha.expand(len(self.items))[position]
        operands = [x.double() for x in (first, self.seconds[position], alpha)]
        slack = 0.0
        if self.fill is not integers:
            terms = {DOT: first.numel(), AXPY: 2, MM: sum(item.shape[1:2])}[self.op]
            magnitude = REFERENCES[self.op](*(x.abs() for x in operands))
            slack = summation_slack(magnitude, torch.tensor(max(terms, 1)), item.dtype)
        reference = accurate_product if self.op == MM else REFERENCES[self.op]
        assert_rounded_once(result, reference(*operands), slack)
        if self.op == AXPY and item.first_layout is not contiguous:
            assert_gaps_untouched(result)


REFERENCES = {
    DOT: lambda x, y, _=None: (x * y).sum(),
    AXPY: lambda y, x, alpha: y + alpha * x,
    MM: lambda lhs, rhs, _=None: lhs @ rhs,
}


def accurate_product(lhs, rhs, _=None):
    """BLAS may sum in order, and so lose more than a float64 result is allowed to.

    The factors' leading bits lie on a grid so coarse that their product is exact in any order.
    """
    lead_lhs, lead_rhs = ((x * 2**16).round() / 2**16 for x in (lhs, rhs))
    product = lead_lhs @ lead_rhs + (lead_lhs @ (rhs - lead_rhs) + (lhs - lead_lhs) @ rhs)
    return product.where(product.isfinite(), lhs @ rhs)


def assert_same_items(actual, expected):
    __tracebackhide__ = True
    assert [x.shape for x in actual] == [x.shape for x in expected]
    assert_same_bits(*(torch.cat([x.flatten() for x in xs]) for xs in (actual, expected)))


def check(op, items, device, fill=normal):
    __tracebackhide__ = True
    batch = Batch(op, items, device, fill)
    batch.assert_right(batch.run())
