"""Turns gather, multiply and scatter into `propagate`, in a graph of a forward and its backward."""

from collections.abc import Hashable
from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.fx.node import map_arg

from torch_ops._interop.compiled_switch import patterns
from torch_ops._interop.compiled_switch.patterns import (
    CONVERT,
    End,
    Gather,
    Scatter,
    aten,
    value_of,
)

# They decide in which of the two graphs a node ends up, and whether it is recomputed.
_INHERITED = ("partitioner_tag", "recompute", "ac_graph_id", "stack_trace", "seq_nr")
_PURE_VIEWS = (aten.select.int, aten.slice.Tensor, aten.alias.default)


def fuse_messages(module: GraphModule) -> None:
    builder = _Builder()
    is_changed = False
    for node in list(module.graph.nodes):
        builder.replaced = node
        with module.graph.inserting_before(node):
            fused = None
            if scatter := patterns.as_scatter(node):
                fused = builder.propagate(scatter)
            elif gathers := patterns.as_dots(node):
                fused = builder.dots(*gathers)
        if fused is not None:
            node.replace_all_uses_with(fused)
            is_changed = True
    if is_changed:
        module.graph.eliminate_dead_code()
        module.recompile()


class _Builder:
    """Adds the nodes that take the place of `replaced`. All layers share each grouping of edges."""

    replaced: Node

    def __init__(self) -> None:
        self._groups: dict[Hashable, Node] = {}
        self._wrapped: dict[Hashable, Node] = {}

    def propagate(self, scatter: Scatter) -> Node | None:
        messages: Any = scatter.messages
        # Under autocast the products are float32, and are narrowed for the scatter.
        narrowed = messages.args[0] if messages.target is CONVERT else None
        is_narrowed = narrowed is not None and _promoted(narrowed, messages) == _dtype(narrowed)
        found = patterns.as_messages(narrowed if narrowed and is_narrowed else messages)
        starts_empty = patterns.is_zeros(scatter.start)
        # A few rows added to a large table are better left to an update in place.
        if not starts_empty and not (found and _has_more_rows(messages, scatter.start)):
            return None

        size = self._rows_in(scatter.start)
        target = self._index(scatter.end, size)
        x, source, weight = messages, None, None
        if found:
            (x, end), weight = found
            source = self._index(end, self._rows_in(x))
        if weight is not None:
            x = self._converted(x, _promoted(x, weight))
            for _ in range(value_of(weight).dim() - (patterns.weight_rank(weight, messages) or 1)):
                weight = self._call(aten.select.int, weight, -1, 0)
        groups = self._grouped(source, target, self._rows_in(x), size)
        fused = torch.ops.gpuops_runtime.propagate.default
        out = self._call(fused, x, source, target, size, scatter.reduce, weight, groups)
        if not starts_empty:
            out = self._call(aten.add.Tensor, scatter.start, out)
        return self._converted(out, _dtype(self.replaced))

    def dots(self, first: Gather, second: Gather) -> Node | None:
        """Only along edges that are grouped anyway, as those of a weight's gradient are."""
        for at_sources, at_targets in [(first, second), (second, first)]:
            source, target = (
                self._index(end, self._rows_in(rows)) for rows, end in (at_sources, at_targets)
            )
            sizes = self._rows_in(at_sources.rows), self._rows_in(at_targets.rows)
            if (groups := self._groups.get(_key(source, target, *sizes))) is None:
                continue
            dtype = _promoted(first.rows, second.rows)
            x, y = (self._converted(each.rows, dtype) for each in (at_sources, at_targets))
            per_head = value_of(x).dim() == 3
            out = self._call(
                torch.ops.gpuops._edge_dots.default, x, y, source, target, per_head, groups
            )
            if value_of(self.replaced).dim() > value_of(out).dim():
                out = self._call(aten.unsqueeze.default, out, -1)
            return self._converted(out, _dtype(self.replaced))
        return None

    def _grouped(self, source: Node | None, target: Node, num_sources: Any, size: Any) -> Node:
        key = _key(source, target, num_sources, size)
        if key not in self._groups:
            group = torch.ops.gpuops._group_edges.default
            self._groups[key] = self._call(group, source, target, num_sources, size)
        return self._groups[key]

    def _index(self, end: End, size: Any) -> Node:
        if not end.wraps:
            return end.node
        key = _key(end.node, size)
        if key not in self._wrapped:
            is_negative = self._call(aten.lt.Scalar, end.node, 0)
            from_end = self._call(aten.add.Tensor, end.node, size)
            self._wrapped[key] = self._call(aten.where.self, is_negative, from_end, end.node)
        return self._wrapped[key]

    def _rows_in(self, node: Any) -> Any:
        """An int or a node. Asking a tensor would keep it alive, so the zeros are not asked."""
        if isinstance(rows := value_of(node).shape[0], int):
            return rows
        if node.target is aten.full.default:
            return node.args[0][0]
        return self._call(aten.sym_size.int, node, 0)

    def _converted(self, node: Node, dtype: torch.dtype) -> Node:
        return node if _dtype(node) == dtype else self._call(CONVERT, node, dtype)

    def _call(self, operator: Any, *args: Any) -> Node:
        node = self.replaced.graph.call_function(operator, args)
        node.meta = {key: value for key, value in self.replaced.meta.items() if key in _INHERITED}
        values: Any = map_arg(args, value_of)
        mode = detect_fake_mode(values)
        assert mode is not None
        with mode:
            node.meta["val"] = operator(*values)
        return node


def _key(*arguments: Any) -> Hashable:
    """Equal for equal values: each layer takes its own `edge_index[0]`."""

    def key_of(argument: Any) -> Any:
        if not isinstance(argument, Node):
            return argument
        if isinstance(argument.meta.get("val"), torch.SymInt):
            return str(argument.meta["val"])
        return (
            (argument.target, _key(*argument.args)) if argument.target in _PURE_VIEWS else argument
        )

    return tuple(map(key_of, arguments))


def _dtype(node: Node) -> torch.dtype:
    return value_of(node).dtype


def _promoted(first: Node, second: Node) -> torch.dtype:
    return torch.promote_types(_dtype(first), _dtype(second))


def _has_more_rows(first: Node, second: Node) -> bool:
    return statically_known_true(value_of(first).shape[0] >= value_of(second).shape[0])
