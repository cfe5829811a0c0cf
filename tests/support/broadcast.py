"""The broadcasts' float64 reference, and cases that reach every kernel."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import pytest
import torch

import torch_ops  # noqa: F401 (registers the operators)
from support.cases import assert_each
from support.cases import varied as every_variant
from support.compare import assert_rounded_once, assert_same_bits, summation_slack
from support.layouts import contiguous, misaligned, transposed
from support.memory import poisoned_memory

ops = torch.ops.gpuops

FUNCTIONS = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": torch.div,
    "maximum": torch.maximum,
    "minimum": torch.minimum,
    "abs_diff": lambda lhs, rhs: (lhs - rhs).abs(),
    "squared_diff": lambda lhs, rhs: (lhs - rhs).square(),
}
OPS = tuple(FUNCTIONS)
FOLDS = ("sum", "mean", "amax", "amin", "logsumexp")
INDEXERS = ("argmax", "argmin")
REDUCERS = FOLDS + INDEXERS
OPERANDS = ("lhs", "rhs", "weight")
# The reference stores the broadcast shape several times over.
MAX_CPU_TERMS = 40_000

every_op = pytest.mark.parametrize("op", OPS)
every_reducer = pytest.mark.parametrize("reduce", REDUCERS)


def exact_values(shape, dtype, device, *, ties=False):
    """Nonzero values that every dtype holds, whose terms tie in float32 just as in float64."""
    sizes = torch.randint(*((1, 3) if ties else (32, 256)), shape, device=device)
    signs = 2 * torch.randint(2, shape, device=device) - 1
    return (sizes * signs / (1 if ties else 64)).to(dtype)


def exact_weights(shape, dtype, device):
    """Powers of two, which keep the ties among quotients too."""
    signs = 2 * torch.randint(2, shape, device=device) - 1
    return (signs * 2 ** torch.randint(4, shape, device=device) / 4).to(dtype)


@dataclass(frozen=True)
class Case:
    """A call of `broadcast`, or with `reduce` of `broadcast_reduce`."""

    lhs: tuple[int, ...]
    rhs: tuple[int, ...]
    dims: tuple[int, ...] = ()
    reduce: str | None = None
    op: str = "mul"
    weight: tuple[int, ...] | None = None
    keepdim: bool = False
    dtype: torch.dtype | tuple[torch.dtype, ...] = torch.float32  # of all operands, or of each
    layout: Callable | tuple[Callable, ...] = contiguous  # likewise; `grad` takes the first
    wanted: tuple[str, ...] = OPERANDS  # those that need a gradient
    ties: bool = False

    def __repr__(self):
        def shown(value):
            if isinstance(value, tuple):
                return f"({', '.join(map(shown, value))})"
            return getattr(value, "__name__", str(value))

        values = ((field, getattr(self, field.name)) for field in fields(self))
        return " ".join(f"{f.name}={shown(value)}" for f, value in values if value != f.default)

    @property
    def shapes(self):
        return [shape for shape in (self.lhs, self.rhs, self.weight) if shape is not None]

    @property
    def shape(self):
        return torch.broadcast_shapes(*self.shapes)

    def operands(self, device):
        def make(which, shape):
            dtype = _of_operand(self.dtype, which)
            if OPERANDS[which] == "weight":
                values = exact_weights(shape, dtype, device)
            else:
                values = exact_values(shape, dtype, device, ties=self.ties)
            return _of_operand(self.layout, which)(values)

        return [make(which, shape) for which, shape in enumerate(self.shapes)]

    def run(self, lhs, rhs, weight=None):
        if self.reduce is None:
            return ops.broadcast(lhs, rhs, self.op)
        return ops.broadcast_reduce(
            lhs, rhs, self.op, self.reduce, self.dims, self.keepdim, weight=weight
        )

    def terms(self, lhs, rhs, weight=None):
        terms = FUNCTIONS[self.op](lhs, rhs)
        return terms if weight is None else weight * terms

    def fold(self, terms, reduce=None, keepdim=None):
        if self.reduce is None:
            return terms
        reduce = reduce or self.reduce
        dims = self.dims[0] if reduce in INDEXERS else self.dims
        return getattr(torch, reduce)(terms, dims, self.keepdim if keepdim is None else keepdim)

    def eager(self, *operands):
        return self.fold(self.terms(*operands))

    def leaves(self, operands):
        pairs = zip(OPERANDS, operands, strict=False)
        return [x.detach().requires_grad_(name in self.wanted) for name, x in pairs]

    def result_and_gradients(self, operands, grad=None):
        """Without `grad`, the result serves as one."""
        leaves = self.leaves(operands)
        result = self.run(*leaves)
        if self.reduce in INDEXERS:
            return [result]
        wanted = [leaf for leaf in leaves if leaf.requires_grad]
        grad = result.detach() if grad is None else grad
        return [result.detach(), *torch.autograd.grad(result, wanted, grad)]


def _of_operand(choice, which):
    return choice[which] if isinstance(choice, tuple) else choice


def varied(cases, **choices):
    """Each case with every combination of `choices` that the operators take."""
    variants = every_variant(cases, **choices)
    return [case for case in variants if case.reduce not in INDEXERS or len(case.dims) == 1]


def affordable(cases, device):
    return [case for case in cases if device != "cpu" or case.shape.numel() <= MAX_CPU_TERMS]


def check_each(cases, device):
    __tracebackhide__ = True
    assert_each(cases, lambda case: check(case, case.operands(device)))


def _finite_size(tensor):
    return tensor.detach().abs().nan_to_num(0.0, 0.0)


def _length(terms, result):
    return torch.tensor(max(terms.numel() // max(result.numel(), 1), 1))


def result_slack(case, terms, dtype):
    """The error that the arithmetic may leave in a result, before its one rounding."""
    sizes = _finite_size(terms)
    if case.reduce == "logsumexp":
        magnitude = 1 + _finite_size(case.fold(terms))
    elif case.reduce in ("amax", "amin"):
        magnitude = _finite_size(case.fold(terms))
    else:
        magnitude = case.fold(sizes).nan_to_num(0.0)
    return summation_slack(magnitude, _length(terms, magnitude), dtype)


def _assert_named(name, actual, exact, slack):
    try:
        assert_rounded_once(actual, exact, slack)
    except AssertionError as error:
        raise AssertionError(f"{name}: {error}") from None


def _term_gradients(case, terms, result, operands, grad):
    """PyTorch's, except that infinite terms count as huge ones, and losers pass nothing on."""
    if case.reduce not in ("amax", "amin", "logsumexp") or terms.numel() == 0:
        return torch.autograd.grad(result, operands, grad)
    if case.reduce == "logsumexp":
        finite = terms.detach().clamp(-1e300, 1e300)
        shares = (finite - case.fold(finite, "amax", keepdim=True)).exp()
        total = case.fold(shares, "sum", keepdim=True)
        of_terms = grad.reshape(total.shape) / total * shares
    else:
        (of_terms,) = torch.autograd.grad(result, terms, grad)
    return [each.where(of_terms != 0, 0) for each in torch.autograd.grad(terms, operands, of_terms)]


def check(case, operands):
    """Compare the result and the wanted gradients with the eager composition in float64."""
    device = operands[0].device
    full = [x.detach().double().expand(case.shape).requires_grad_() for x in operands]
    terms = case.terms(*full)
    exact = case.fold(terms)
    dtype = case.terms(*(x.new_empty([0] * min(x.dim(), 1)) for x in operands)).dtype
    grad = _of_operand(case.layout, 0)(exact_values(exact.shape, dtype, device))
    with poisoned_memory(device, 1 << 16):
        result, *gradients = case.result_and_gradients(operands, grad)
    if case.reduce in INDEXERS:
        return assert_same_bits(result, exact)
    assert result.dtype == dtype
    _assert_named("result", result, exact.detach(), result_slack(case, terms.detach(), dtype))

    share_error = 0.0
    if case.reduce == "logsumexp":  # An exponent's absolute error is its power's relative one.
        exponents = 1 + _finite_size(terms) + _finite_size(case.fold(terms, keepdim=True))
        share_error = summation_slack(exponents, _length(terms, exact), dtype)
    of_terms = _term_gradients(case, terms, exact, full, grad.double())
    every = zip(OPERANDS, operands, of_terms, strict=False)
    wanted = [each for each in every if each[0] in case.wanted]
    for (name, operand, parts), gradient in zip(wanted, gradients, strict=True):
        assert gradient.dtype == operand.dtype
        sizes = _finite_size(parts)
        slack = summation_slack(sizes, _length(parts, operand), dtype) + share_error * sizes
        if case.reduce == "logsumexp":
            slack += 1e-34  # shares that underflow in float32
        shape = operand.shape
        _assert_named(f"{name}.grad", gradient, parts.sum_to_size(shape), slack.sum_to_size(shape))


def check_accumulate(case, out, lhs, rhs, weight=None):
    """`out` has the keepdim shape, perhaps without leading ones."""
    terms = case.terms(*(x.double() for x in (lhs, rhs, weight) if x is not None))
    case = replace(case, keepdim=True)
    before = out.double().clone()
    exact = before + case.fold(terms).reshape(out.shape)
    slack = result_slack(case, terms, out.dtype).reshape(out.shape)
    slack += summation_slack(before.abs(), torch.tensor(1), out.dtype)
    accumulate(case, out, lhs, rhs, weight)
    assert_rounded_once(out, exact, slack)


def accumulate(case, out, lhs, rhs, weight=None):
    if case.reduce is None:
        ops.broadcast_accumulate_(out, lhs, rhs, case.op)
    else:
        ops.broadcast_reduce_accumulate_(out, lhs, rhs, case.op, case.reduce, weight=weight)


def make_out(case, dtype, device):
    shape = [1 if dim in case.dims else size for dim, size in enumerate(case.shape)]
    return exact_values(shape, dtype, device)


def pairwise(rows, columns, depth, **options):
    return Case((rows, 1, depth), (1, columns, depth), (2,), "sum", **options)


def product(batch, rows, depth, columns, **options):
    return Case((batch, rows, depth, 1), (batch, 1, depth, columns), (2,), "sum", **options)


def rows(outputs, length, **options):
    return Case((outputs, length), (length,), (1,), "sum", **options)


def columns(length, outputs, **options):
    return Case((length, outputs), (length, 1), (0,), "sum", **options)


# The names say what CUDA does with float32 arithmetic.
REDUCTION_PATHS = {
    "wide tiles": pairwise(70, 19, 21),
    "wide tiles, batched": product(3, 17, 32, 18),
    "wide tiles, split": pairwise(17, 18, 100),
    "wide tiles, several stages": product(270, 16, 100, 17),
    "wide tiles, split gradient": pairwise(16, 70, 16),
    "shallow sums": pairwise(37, 133, 8),
    "shallow sums, batched": product(3, 33, 7, 65),
    "narrow tiles": pairwise(260, 7, 5),
    "narrow tiles, swapped and split": pairwise(3, 130, 70),
    "narrow gradient tiles": pairwise(130, 70, 3),
    "gradient tiles, summed over a batch": Case((20, 1, 17), (3, 1, 18, 17), (3,), "sum"),
    "short rows": rows(37, 24),
    "ragged rows": rows(5, 601),
    "split rows": rows(3, 2504),
    "rows over two dims": Case((5, 3, 44), (5, 1, 44), (0, 2), "sum"),
    "weighted rows": Case((9, 1, 40), (7, 40), (2,), "sum", weight=(9, 7, 1)),
    "columns": columns(27, 40),
    "ragged columns": columns(7, 37),
    "split columns": columns(150, 44),
    "weighted columns": Case((3, 70, 20), (20,), (1,), "sum", weight=(70, 1)),
    "everything": Case((33, 40), (33, 1), (0, 1), "sum"),
}
BROADCAST_PATHS = {
    "kept": Case((9, 20), (9, 20)),
    "kept, no quads": Case((9, 21), (9, 21)),
    "along rows": Case((9, 40), (9, 1)),
    "along rows, no quads": Case((9, 37), (9, 1)),
    "along rows, several tiles unless walked": Case((5, 600), (5, 1)),
    "walked rows, in quads": Case((7, 204), (7, 1)),
    "walked rows, singly": Case((7, 331), (7, 1)),
    "walked rows, of lhs": Case((3, 5, 1), (3, 5, 264)),
    "walked rows, in stretches": Case((2, 3, 4504), (3, 1)),
    "down columns": Case((50, 24), (24,)),
    "down columns, no quads": Case((50, 23), (23,)),
    "down columns, odd rows": Case((51, 36), (36,)),
    "down columns, odd rows and no quads": Case((7, 23), (23,)),
    "down columns, split": Case((150, 256), (256,)),
    "down columns, batched": Case((3, 30, 20), (3, 1, 20)),
    "down summed columns": Case((40, 3, 12), (3, 1)),
    "both folds": Case((2, 45, 1), (2, 1, 300)),
    "along rows of two dims": Case((3, 7, 12), (7, 1)),
    "along rows, batched": Case((3, 9, 12), (9, 1)),
    "quads across rows": Case((12, 21), (12, 1)),
    "several row dims": Case((5, 3, 7, 12), (3, 1, 12)),
    "no common row dim": Case((5, 1, 7, 12), (3, 1, 12)),
    "scalar": Case((1030,), ()),
    "transposed": Case((20, 36), (36,), layout=transposed),
    "misaligned": Case((20, 36), (36,), layout=misaligned),
}
PATHS = REDUCTION_PATHS | BROADCAST_PATHS
