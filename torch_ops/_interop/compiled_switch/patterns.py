"""Recognises gathers, weights and scatters of rows among the ATen calls that Inductor gets."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._prims_common import make_contiguous_strides_for
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

aten = torch.ops.aten
CONVERT = torch.ops.prims.convert_element_type.default

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_RESHAPES = (aten.view.default, aten.reshape.default, aten.unsqueeze.default)
_SAME_VALUES = (aten.alias.default, aten.clone.default)


class End(NamedTuple):
    """A 1-d index."""

    node: Node
    wraps: bool  # whether a negative value counts from the end


class Gather(NamedTuple):
    rows: Node
    end: End


class Scatter(NamedTuple):
    start: Node
    end: End
    messages: Node
    reduce: str = "sum"


def value_of(node: Node) -> Tensor:
    value: Tensor = node.meta["val"]
    return value


def are_equal(a: Any, b: Any) -> bool:
    return statically_known_true(sym_eq(a, b))


def is_zeros(node: Node) -> bool:
    node = _without_copies(node)
    return node.target is aten.full.default and node.args[1] in (0, 0.0)


def as_scatter(node: Node) -> Scatter | None:
    """Whole rows along dim 0. Any reduction but a sum must start from zeros, and ignore them."""
    args: Any = node.args
    reduce = "sum"
    if node.target in (aten.index_put.default, aten._unsafe_index_put.default):
        end = _only_index(args[1]) if args[3:] == (True,) else None
        messages = args[2]
    elif node.target is aten.index_add.default:
        is_plain = args[1] == 0 and node.kwargs.get("alpha", 1) == 1
        end, messages = _spread_index(args[2]) if is_plain else None, args[3]
    elif node.target in (aten.scatter_add.default, aten.scatter_reduce.two):
        end, messages = _spread_along_rows(args[1], args[2], like=args[3]), args[3]
        reduce = args[4] if node.target is aten.scatter_reduce.two else reduce
        is_fresh = is_zeros(args[0]) and reduce != "prod"
        if not (reduce == "sum" if node.kwargs.get("include_self", True) else is_fresh):
            return None
    else:
        return None
    if end is None:
        return None
    start, values = value_of(args[0]), value_of(messages)
    fits = (
        _has_our_kernels(start)
        and are_equal(value_of(node).stride(), make_contiguous_strides_for(start.shape))
        and values.dtype == start.dtype
        and values.device == start.device == value_of(end.node).device
        and _has_shape(values, (value_of(end.node).shape[0], *start.shape[1:]))
    )
    return Scatter(args[0], end, messages, reduce) if fits else None


def as_gather(node: Any) -> Gather | None:
    """Whole rows along dim 0."""
    if not isinstance(node, Node):
        return None
    node = _without_copies(node)
    args: Any = node.args
    if node.target in (aten.index.Tensor, aten._unsafe_index.Tensor):
        end = _only_index(args[1])
    elif node.target is aten.gather.default:
        end = _spread_along_rows(args[1], args[2], like=node)
    elif node.target is aten.embedding.default:
        end = _spread_index(args[1]) if value_of(args[1]).dim() == 1 else None
    else:
        return None
    rows, out = value_of(args[0]), value_of(node)
    if end is None or not _has_our_kernels(rows) or value_of(end.node).device != rows.device:
        return None
    return Gather(args[0], end) if _has_shape(out, (out.shape[0], *rows.shape[1:])) else None


def as_messages(node: Node) -> tuple[Gather, Node | None] | None:
    """Gathered rows, and the weight that has one value for each edge or for each edge and head."""
    node = _without_copies(node)
    if gather := as_gather(node):
        return gather, None
    if node.target is not aten.mul.Tensor:
        return None
    args: Any = node.args
    for rows, weight in (args, args[::-1]):
        gather = as_gather(rows)
        is_whole = gather is not None and _has_shape(value_of(rows), value_of(node).shape)
        if gather and is_whole and isinstance(weight, Node) and weight_rank(weight, node):
            return gather, weight
    return None


def as_dots(node: Node) -> tuple[Gather, Gather] | None:
    """The product of two gathers, summed over the last of two or three dims."""
    args: Any = node.args
    if node.target is not aten.sum.dim_IntList or args[0].target is not aten.mul.Tensor:
        return None
    product, factors = value_of(args[0]), args[0].args
    first, second = map(as_gather, factors)
    if not first or not second or product.dim() not in (2, 3):
        return None
    is_last = list(args[1] or []) in ([-1], [product.dim() - 1])
    are_whole = all(_has_shape(value_of(each), product.shape) for each in factors)
    return (first, second) if is_last and are_whole else None


def weight_rank(weight: Node, messages: Node) -> int | None:
    """How many of its dims `propagate` takes. The others have one element."""
    values, shape = weight.meta.get("val"), value_of(messages).shape
    if not isinstance(values, Tensor) or values.dtype not in FLOATS:
        return None
    for rank in (1, 2) if len(shape) == 3 else (1,):
        if _has_shape(values, (*shape[:rank], *[1] * (len(shape) - rank))):
            return rank
    return None


def _has_our_kernels(rows: Tensor) -> bool:
    return rows.dtype in FLOATS and rows.dim() > 0 and rows.device.type in ("cpu", "cuda")


def _has_shape(tensor: Tensor, shape: Any) -> bool:
    return tensor.dim() == len(shape) and are_equal(tuple(tensor.shape), tuple(shape))


def _without_copies(node: Node) -> Node:
    args: Any = node.args
    return _without_copies(args[0]) if node.target in _SAME_VALUES else node


def _only_index(indices: list[Node | None]) -> End | None:
    if len(indices) != 1 or indices[0] is None or value_of(indices[0]).dim() != 1:
        return None
    end = _spread_index(indices[0])
    return End(end.node, wraps=True) if end else None


def _spread_along_rows(dim: int, index: Node, like: Node) -> End | None:
    values = value_of(like)
    is_whole = dim in (0, -values.dim()) and _has_shape(value_of(index), values.shape)
    return _spread_index(index) if is_whole else None


def _spread_index(node: Any) -> End | None:
    """The 1-d index of which this is a copy in each column."""
    node = _without_copies(node)
    index = value_of(node)
    if index.dtype not in (torch.int32, torch.int64) or index.dim() == 0:
        return None
    is_view = node.target in _RESHAPES or node.target is aten.expand.default
    if is_view and (viewed := value_of(node.args[0])).dim() > 0:
        # Expanding to more dims puts them first.
        keeps_dim_0 = node.target is not aten.expand.default or viewed.dim() == index.dim()
        if keeps_dim_0 and are_equal(viewed.shape[0], index.shape[0]):
            return _spread_index(node.args[0]) or _if_1d(node)
    return _if_1d(node)


def _if_1d(node: Node) -> End | None:
    return End(node, wraps=False) if value_of(node).dim() == 1 else None
