"""Draws a call of each kind of operator, with what a user of eager PyTorch would write instead."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import functional

import torch_ops
from benchmarks.families.broadcast.contenders import EAGER_OPS
from benchmarks.families.survey.dice import Dice
from benchmarks.families.survey.operands import Ids, Offsets, Operand, Values


@dataclass(frozen=True)
class Call:
    """Both functions take the operands, and return tensors of which the first is checked."""

    name: str
    operands: Sequence[Operand]
    ours: Callable[..., Any]
    eager: Callable[..., Any]
    floor_bytes: int

    def __str__(self) -> str:
        return f"{self.name} {' '.join(map(str, self.operands[:3]))}"


def _bytes(*operands: Operand) -> int:
    return sum(operand.nbytes for operand in operands)


def _without(shape: Sequence[int], dims: Sequence[int]) -> int:
    return math.prod(size for dim, size in enumerate(shape) if dim not in dims)


def _named(name: str, dims: Sequence[int]) -> str:
    return f"{name}({','.join(map(str, dims))})"


def reduction(dice: Dice) -> Call:
    name = dice.choice(("sum", "sum", "sum", "mean", "amax", "max", "argmax", "logsumexp"))
    dtype = dice.floating() if name in ("mean", "logsumexp") else dice.any_dtype()
    x = dice.values(dice.shape(dice.elements(), dice.randint(1, 4)), dtype)
    dims = dice.dims(len(x.shape))
    dims = (dice.choice(dims),) if name in ("max", "argmax") else dims
    dim = dims[0] if len(dims) == 1 else dims
    ours, eager = getattr(torch_ops, name), getattr(torch, name)
    written = _without(x.shape, dims) * dtype.itemsize
    return Call(
        _named(name, dims), [x], lambda x: ours(x, dim), lambda x: eager(x, dim), x.nbytes + written
    )


def _broadcast_operands(dice: Dice, count: int) -> tuple[tuple[int, ...], list[Values]]:
    """The first is mostly whole, and the others repeat along some dims."""
    shape = dice.shape(dice.elements(), dice.randint(2, 4))
    repeats = [dice.dims(len(shape)) for _ in range(count)]
    repeats[0] = tuple(d for d in repeats[0] if d not in repeats[1]) if dice.random() < 0.3 else ()
    dtype = dice.floating()
    dtypes = [dice.floating() if dice.random() < 0.15 else dtype for _ in repeats]
    return shape, [
        dice.values(tuple(1 if dim in own else n for dim, n in enumerate(shape)), own_dtype)
        for own, own_dtype in zip(repeats, dtypes, strict=True)
    ]


def _with_gradients(function: Callable[..., Tensor]) -> Callable[..., tuple[Tensor, ...]]:
    def step(*operands: Tensor) -> tuple[Tensor, ...]:
        leaves = [operand.detach().requires_grad_() for operand in operands]
        result = function(*leaves)
        return result.detach(), *torch.autograd.grad(result, leaves, result.detach())

    return step


def broadcast(dice: Dice) -> Call:
    shape, operands = _broadcast_operands(dice, 2)
    op = dice.choice(list(EAGER_OPS))
    result = math.prod(shape) * max(operand.dtype.itemsize for operand in operands)
    ours = _with_gradients(lambda lhs, rhs: torch_ops.broadcast(lhs, rhs, op))
    moved = 2 * result + (
        _bytes(*operands) + operands[1].nbytes if op == "add" else 3 * _bytes(*operands)
    )
    return Call(f"{op}+backward", operands, ours, _with_gradients(EAGER_OPS[op]), moved)


def broadcast_reduce(dice: Dice) -> Call:
    shape, operands = _broadcast_operands(dice, dice.choice((2, 2, 3)))
    op = dice.choice([op for op in EAGER_OPS if op != "div"])
    reduce, dims = dice.choice(("sum", "sum", "amax", "logsumexp")), dice.dims(len(shape))

    def ours(lhs: Tensor, rhs: Tensor, weight: Tensor | None = None) -> Tensor:
        return torch_ops.broadcast_reduce(lhs, rhs, op, reduce, dims, weight=weight)

    def eager(lhs: Tensor, rhs: Tensor, weight: Tensor | None = None) -> Any:
        terms = EAGER_OPS[op](lhs, rhs)
        return getattr(torch, reduce)(terms if weight is None else weight * terms, dims)

    moved = 3 * _bytes(*operands) + 2 * _without(shape, dims) * operands[0].dtype.itemsize
    name = f"{_named(reduce, dims)} of {op}+backward"
    return Call(name, operands, _with_gradients(ours), _with_gradients(eager), moved)


def _slices(dice: Dice) -> tuple[Values, int]:
    x = dice.values(dice.shape(min(dice.elements(), 1 << 25), dice.randint(1, 3)), dice.any_dtype())
    return x, dice.choice((dice.randrange(len(x.shape)), len(x.shape) - 1))


def sort(dice: Dice) -> Call:
    x, dim = _slices(dice)
    return Call(
        _named("sort", [dim]),
        [x],
        lambda x: torch_ops.sort(x, dim),
        lambda x: torch.sort(x, dim=dim, stable=True),
        2 * x.nbytes + 8 * math.prod(x.shape),
    )


def topk(dice: Dice) -> Call:
    x, dim = _slices(dice)
    k = dice.size(1, x.shape[dim])
    return Call(
        _named(f"top{k}", [dim]),
        [x],
        lambda x: torch_ops.topk(x, k, dim),
        lambda x: torch.topk(x, k, dim),
        x.nbytes + _without(x.shape, [dim]) * k * (8 + x.dtype.itemsize),
    )


def nearest(dice: Dice) -> Call:
    queries, points = dice.shape(dice.elements(), 2)
    width = dice.size(2, min(256, (1 << 26) / max(queries, points)))
    metric: Literal["l1", "l2"] = dice.choice(("l1", "l2"))
    k, dtype = dice.size(1, min(points, 64)), dice.choice((torch.float32,) * 4 + (torch.float64,))
    clouds = [Values((count, width), dtype) for count in (queries, points)]
    return Call(
        f"nearest{k} {metric}",
        clouds,
        lambda x, y: torch_ops.nearest(x, y, k, metric),
        lambda x, y: torch.cdist(x, y, int(metric[1])).topk(k, largest=False),
        _bytes(*clouds) + queries * k * (8 + dtype.itemsize),
    )


def lookup(dice: Dice) -> Call:
    ids, width, dtype = dice.lookup()
    moved = ids.nbytes + (ids.count + ids.rows_hit) * width * dtype.itemsize
    operands: list[Operand] = [Values((ids.rows, width), dtype), ids]
    return Call(
        "embedding", operands, torch_ops.embedding, lambda t, i: functional.embedding(i, t), moved
    )


def embedding_backward(dice: Dice) -> Call:
    ids, width, dtype = dice.lookup()
    grad = Values((ids.count, width), dtype)
    return Call(
        "embedding_backward",
        [grad, ids],
        lambda grad, own: torch_ops.embedding_backward(grad, own, ids.rows),
        lambda grad, own: torch.ops.aten.embedding_dense_backward(grad, own, ids.rows, -1, False),
        _bytes(grad, ids) + ids.rows * width * dtype.itemsize,
    )


def accumulate(dice: Dice) -> Call:
    ids, width, dtype = dice.lookup()
    grad, table = Values((ids.count, width), dtype), Values((ids.rows, width), dtype)

    def ours(grad: Tensor, ids: Tensor, table: Tensor) -> Tensor:
        torch_ops.embedding_accumulate_(table, grad, ids)
        return table

    return Call(
        "accumulate",
        [grad, ids, table],
        ours,
        lambda grad, ids, table: table.index_add_(0, ids, grad),
        _bytes(grad, ids) + 2 * ids.rows_hit * width * dtype.itemsize,
    )


def bags(dice: Dice) -> Call:
    ids, width, dtype = dice.lookup()
    mode = dice.choice(("sum", "mean", "max"))
    offsets = Offsets(max(ids.count // dice.size(1, 256), 1), ids.count)
    options: dict[str, Any] = {"mode": mode, "include_last_offset": True}
    return Call(
        f"bag {mode}",
        [Values((ids.rows, width), dtype), ids, offsets],
        lambda table, ids, offsets: torch_ops.embedding_bag(table, ids, offsets, **options),
        lambda table, ids, offsets: functional.embedding_bag(ids, table, offsets, **options),
        _bytes(ids, offsets) + (ids.rows_hit + offsets.count) * width * dtype.itemsize,
    )


def scatter(dice: Dice) -> Call:
    ids, width, dtype = dice.lookup()
    src, reduce = dice.values((ids.count, width), dtype), dice.choice(("sum", "mean", "amax"))

    def eager(src: Tensor, index: Tensor) -> Tensor:
        out, spread = src.new_zeros(ids.rows, width), index[:, None].expand_as(src)
        if reduce == "sum":
            return out.scatter_add_(0, spread, src)
        return out.scatter_reduce_(0, spread, src, reduce, include_self=False)

    return Call(
        f"scatter {reduce}",
        [src, ids],
        lambda src, index: torch_ops.scatter(src, index, ids.rows, reduce),
        eager,
        _bytes(src, ids) + ids.rows * width * dtype.itemsize,
    )


def propagate(dice: Dice) -> Call:
    ids, width, dtype = dice.lookup()
    x, targets = Values((ids.rows, width), dtype), Ids(ids.count, ids.rows, ids.is_skewed)
    return Call(
        "propagate",
        [x, ids, targets],
        lambda x, source, target: torch_ops.propagate(x, source, target, ids.rows),
        lambda x, source, target: torch.zeros_like(x).index_add_(0, target, x[source]),
        _bytes(x, ids, targets) + ids.rows_hit * width * dtype.itemsize,
    )


def dots(dice: Dice) -> Call:
    count, dtype = dice.size(2, 100), dice.floating()
    each = dice.elements() / count
    xs = [Values((dice.size(each / 4, each),), dtype) for _ in range(count)]
    return Call(
        f"multi_dot of {count}",
        xs,
        lambda *xs: torch_ops.multi_dot(xs, xs, dtype=dtype),
        lambda *xs: torch.stack([x.dot(x) for x in xs]),
        _bytes(*xs),
    )


def products(dice: Dice) -> Call:
    count, dtype, longest = dice.size(2, 100), dice.floating(), dice.size(8, 512)
    sizes = [[dice.size(longest / 4, longest) for _ in range(3)] for _ in range(count)]
    factors = [Values(shape, dtype) for m, k, n in sizes for shape in ((m, k), (k, n))]
    return Call(
        f"multi_mm of {count}",
        factors,
        lambda *xs: torch_ops.multi_mm(xs[::2], xs[1::2]),
        lambda *xs: [lhs @ rhs for lhs, rhs in zip(xs[::2], xs[1::2], strict=True)],
        _bytes(*factors) + sum(m * n for m, _, n in sizes) * dtype.itemsize,
    )


# How many of each the survey draws.
KINDS: dict[Callable[[Dice], Call], int] = {
    reduction: 80,
    broadcast: 30,
    broadcast_reduce: 30,
    sort: 30,
    topk: 24,
    nearest: 8,
    lookup: 14,
    embedding_backward: 20,
    accumulate: 14,
    bags: 16,
    scatter: 14,
    propagate: 8,
    dots: 4,
    products: 8,
}
