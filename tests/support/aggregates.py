"""Batches for the aggregates and examples for word2vec_step_, with their float64 references."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable

import numpy as np
import torch

from support.cases import assert_each
from support.compare import assert_rounded_once, assert_same_bits, summation_slack
from support.layouts import LAYOUTS, WRITABLE_LAYOUTS, contiguous, whole_storage

ops = torch.ops.gpuops

DOT, AXPY, MM = OPERATORS = ("multi_dot", "multi_axpy_", "multi_mm")

# tests/host/aggregates_plan_test.cpp checks that the plans agree.
PAIR_TILE_BYTES = 16384
PARTIALS_PER_STEP = 2048
TILE_WIDTH = 64
TILE_DEPTH = 32
MAX_RUN_DEPTH = 2048
SMALLEST_FOR_CUBLAS = (512, 64, 1024)
MAX_WORD2VEC_WIDTH = 4096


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

    def copy_(self, other):
        pairs = zip(self.firsts + self.seconds, other.originals + other.seconds, strict=True)
        for ours, theirs in pairs:
            once = tuple(slice(None if stride else 1) for stride in ours.stride())
            ours[once].copy_(theirs[once])
        self.alpha.copy_(other.alpha)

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


@contextlib.contextmanager
def naming(case):
    try:
        yield
    except AssertionError as error:
        raise AssertionError(f"{case}: {error}") from None


def assert_gaps_untouched(tensor):
    """support.layouts fills gaps with NaN, which would survive an addition but not a store."""
    assert int((~whole_storage(tensor).isnan()).sum()) == tensor.numel(), "a gap was written"


def assert_same_items(actual, expected):
    __tracebackhide__ = True
    assert [x.shape for x in actual] == [x.shape for x in expected]
    assert_same_bits(*(torch.cat([x.flatten() for x in xs]) for xs in (actual, expected)))


def check(op, items, device, fill=normal):
    __tracebackhide__ = True
    batch = Batch(op, items, device, fill)
    batch.assert_right(batch.run())


@contextlib.contextmanager
def deterministic(enabled=True):
    mode = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error" if enabled else "default")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)


@dataclasses.dataclass(frozen=True)
class Step:
    """A call of word2vec_step_. Each example draws its counts from the two inclusive ranges."""

    examples: int = 12
    width: int = 8
    inputs: tuple[int, int] = (1, 1)
    targets: tuple[int, int] = (4, 4)
    hierarchical: bool = False
    disjoint: bool = False  # no two examples share a written row, so they may run concurrently
    update_out: bool = True
    rows: int = 5  # of w_in; w_out has one more. With `disjoint`, for each example.
    in_layout: Callable = contiguous
    out_layout: Callable = contiguous
    list_layout: Callable = contiguous
    id_dtype: torch.dtype = torch.int64
    offset_dtype: torch.dtype = torch.int64
    label_dtype: torch.dtype = torch.float32
    lr_dtype: torch.dtype = torch.float32

    def arguments(self, device):
        w_in, inputs, input_offsets = self._side(self.inputs, self.rows, self.disjoint)
        w_out, targets, target_offsets = self._side(
            self.targets, self.rows + 1, self.disjoint and self.update_out
        )
        if self.hierarchical:
            labels = torch.randint(2, targets.shape)
        else:
            labels = torch.isin(torch.arange(len(targets)), target_offsets)

        def listed(values, dtype):
            return self.list_layout(values.to(device, dtype))

        return {
            "w_in": self.in_layout(w_in.to(device)),
            "w_out": self.out_layout(w_out.to(device)),
            "inputs": listed(inputs, self.id_dtype),
            "input_offsets": listed(input_offsets, self.offset_dtype),
            "targets": listed(targets, self.id_dtype),
            "labels": listed(labels, self.label_dtype),
            "target_offsets": listed(target_offsets, self.offset_dtype),
            "lr": ((1 + torch.rand(())) / self._damping()).to(device, self.lr_dtype),
        }

    def _damping(self):
        """Steps that overshoot would amplify rounding errors."""
        return 4 * max(self.width, 1) ** 0.5 * max(self.inputs[1], self.targets[1] / 4, 1)

    def _side(self, count_range, rows, private):
        counts = torch.randint(count_range[0], count_range[1] + 1, [self.examples])
        owners = torch.repeat_interleave(counts)
        ids = torch.randint(rows, owners.shape) + owners * rows * private
        table = torch.randn(rows * (max(self.examples, 1) if private else 1), self.width)
        offsets = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
        return table / max(self.width, 1) ** 0.25, ids, offsets

    def run(self, arguments):
        with deterministic(not self.disjoint):
            return ops.word2vec_step_(**arguments, update_out=self.update_out)


def stepped(arguments, update_out=True):
    """The two tables and the loss after the examples, taken in order and in float64."""
    w_in, w_out, labels, lr = (
        arguments[name].cpu().double().numpy() for name in ("w_in", "w_out", "labels", "lr")
    )
    inputs, input_offsets, targets, target_offsets = (
        arguments[name].tolist()
        for name in ("inputs", "input_offsets", "targets", "target_offsets")
    )
    loss = 0.0
    for example in range(len(input_offsets) - 1):
        words = inputs[input_offsets[example] : input_offsets[example + 1]]
        if not words:
            continue
        hidden = w_in[words].mean(0)
        error = np.zeros_like(hidden)
        for place in range(target_offsets[example], target_offsets[example + 1]):
            row, label = w_out[targets[place]], labels[place]
            score = hidden @ row
            loss += np.logaddexp(0, score) - label * score
            step = lr * (label - np.exp(-np.logaddexp(0, -score)))
            error += step * row
            if update_out:
                row += step * hidden
        np.add.at(w_in, words, error)
    return {"w_in": w_in, "w_out": w_out, "loss": np.float64(loss)}


def assert_stepped(arguments, loss, expected):
    __tracebackhide__ = True
    assert (loss.shape, loss.dtype, loss.device) == ((), torch.float32, arguments["w_in"].device)
    for name, ours in {**arguments, "loss": loss}.items():
        if name in expected:
            with naming(name):
                exact = torch.tensor(expected[name])
                torch.testing.assert_close(ours.cpu().double(), exact, rtol=1e-5, atol=4e-6)


def check_step(step, device):
    arguments = step.arguments(device)
    expected = stepped(arguments, step.update_out)
    w_out = arguments["w_out"].clone()
    assert_stepped(arguments, step.run(arguments), expected)
    assert_gaps_untouched(arguments["w_in"])
    assert_gaps_untouched(arguments["w_out"])
    if not step.update_out:
        assert_same_bits(arguments["w_out"], w_out)


def check_steps(steps, device):
    __tracebackhide__ = True
    assert_each(steps, lambda step: check_step(step, device))
