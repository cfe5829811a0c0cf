# mypy: warn-return-any=False
"""Edges that are grouped once, for every layer and step to reuse. See docs/scatter.md."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor
from torch.overrides import has_torch_function_unary

from torch_ops._interop.pytrees import register_container
from torch_ops.nn._torch_internals import is_transformed

# Saved files hold these attributes.
_TENSORS = ("_source", "_target", "_num_sources", "_num_targets", "_by_target", "_by_source")


class Graph:
    """The edges from `source[i]` to `target[i]`, grouped once for many layers and steps to reuse.

    `source` and `target` are 1-d, with values below `num_sources` and `num_targets`. In an ordinary
    graph, both of those are the number of nodes. The graph keeps its own copy of the edges.
    Weights, messages and scores are in the order in which you gave the edges.

    >>> graph = torch_ops.Graph(torch.tensor([0, 1, 1]), torch.tensor([1, 0, 1]), 2, 2)
    >>> graph.propagate(torch.tensor([[1.0], [2.0]]))
    tensor([[2.],
            [3.]])
    """

    def __init__(self, source: Tensor, target: Tensor, num_sources: int, num_targets: int) -> None:
        is_training = torch.is_grad_enabled()
        with _fit_for_training():
            self._by_target: Tensor = torch.ops.gpuops._group_edges.default(
                source, target, num_sources, num_targets
            )
            self._source = source.clone(memory_format=torch.contiguous_format)
            self._target = target.clone(memory_format=torch.contiguous_format)
            # Empty tensors hold the counts, since compilers make sizes dynamic, and not ints.
            self._num_sources = target.new_empty(num_sources, 0)
            self._num_targets = target.new_empty(num_targets, 0)
        self._by_source: Tensor | None = None
        # Only gradients need this, but a compiled or captured step could not keep it for the next.
        if is_training:
            self._by_source = self._grouped_by_source()

    @property
    def num_sources(self) -> int:
        """The number of nodes that an edge may leave."""
        return self._num_sources.shape[0]

    @property
    def num_targets(self) -> int:
        """The number of nodes that an edge may enter."""
        return self._num_targets.shape[0]

    @property
    def num_edges(self) -> int:
        return self._target.shape[0]

    @property
    def device(self) -> torch.device:
        return self._target.device

    def propagate(self, x: Tensor, reduce: str = "sum", weight: Tensor | None = None) -> Tensor:
        """Reduces the rows `x[source]` at their targets, as `torch_ops.propagate` does.

        `reduce` is "sum", "mean", "amax" or "amin". `weight` scales each edge's row. It is
        `[edges]`, or `[edges, heads]` for an `x` of `[nodes, heads, width]`.
        """
        _check_rows("propagate", "x", x, self.num_sources, "sources")
        if weight is not None:
            x = x.to(torch.promote_types(x.dtype, weight.dtype))
        return torch.ops.gpuops._propagate.default(
            x,
            self._source,
            self._target,
            self.num_targets,
            reduce,
            weight,
            self._by_target,
            self._by_source_for(x, weight),
        )

    def scatter(self, messages: Tensor, reduce: str = "sum") -> Tensor:
        """Reduces each edge's row of `messages` at its target."""
        _check_rows("scatter", "messages", messages, self.num_edges, "edges")
        return torch.ops.gpuops._propagate.default(
            messages, None, self._target, self.num_targets, reduce, None, self._by_target
        )

    def softmax(self, scores: Tensor) -> Tensor:
        """The softmax among the edges that enter each target, in the shape of `scores`."""
        _check_rows("softmax", "scores", scores, self.num_edges, "edges")
        return torch.ops.gpuops._scatter_softmax.default(
            scores, self._target, self.num_targets, self._by_target
        )

    def at_sources(self, x: Tensor) -> Tensor:
        """`x[source]`, with a backward that reuses the grouping."""
        _check_rows("at_sources", "x", x, self.num_sources, "sources")
        return self._gather(x, self._source, self._by_source_for(x))

    def at_targets(self, x: Tensor) -> Tensor:
        """`x[target]`, with a backward that reuses the grouping."""
        _check_rows("at_targets", "x", x, self.num_targets, "targets")
        return self._gather(x, self._target, self._by_target)

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> "Graph":
        """The same graph on `device`, without grouping it again."""
        place = torch.device(device)
        with _fit_for_training():
            return _from_tensors(
                [getattr(self, name) for name in _TENSORS],
                lambda tensor: tensor.to(place, non_blocking=non_blocking),
            )

    def __repr__(self) -> str:
        return (
            f"Graph(num_sources={self.num_sources}, num_targets={self.num_targets}, "
            f"num_edges={self.num_edges}, device='{self.device}')"
        )

    def _gather(self, x: Tensor, index: Tensor, groups: Tensor | None) -> Tensor:
        return torch.ops.gpuops._propagate.default(
            x, index, None, self.num_edges, "sum", None, None, groups
        )

    def _grouped_by_source(self) -> Tensor:
        with _fit_for_training():
            return torch.ops.gpuops._group_edges.default(
                self._target, self._source, self.num_targets, self.num_sources
            )

    def _by_source_for(self, *inputs: Tensor | None) -> Tensor | None:
        """Where this gives None, a backward groups the edges for itself."""
        if self._by_source is None and all(map(_runs_now, inputs)) and _records_gradient(inputs):
            self._by_source = self._grouped_by_source()
        return self._by_source


def _from_tensors(
    tensors: Iterable[Tensor | None], change: Callable[[Tensor], Tensor] = lambda tensor: tensor
) -> Graph:
    graph = object.__new__(Graph)
    for name, tensor in zip(_TENSORS, tensors, strict=True):
        setattr(graph, name, None if tensor is None else change(tensor))
    return graph


def _all_tensors(graph: Graph) -> dict[str, Tensor]:
    """An exported program wants every one of them, in whichever mode the graph was made."""
    tensors = {name: getattr(graph, name) for name in _TENSORS}
    if graph._by_source is None and isinstance(graph._source, Tensor):
        tensors["_by_source"] = graph._grouped_by_source()
        if _runs_now(graph._source):
            graph._by_source = tensors["_by_source"]
    return tensors


def _fit_for_training() -> AbstractContextManager[None]:
    """Autograd cannot save a tensor that was made in inference mode."""
    leaves_mode = not torch.compiler.is_compiling() and torch.is_inference_mode_enabled()
    return torch.inference_mode(False) if leaves_mode else nullcontext()


def _records_gradient(inputs: tuple[Tensor | None, ...]) -> bool:
    return torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in inputs)


def _runs_now(x: Tensor | None) -> bool:
    """Whether a call on `x` gives real values, which may be kept."""
    if x is None:
        return True
    if torch.compiler.is_compiling() or is_transformed(x):
        return False
    if has_torch_function_unary(x):  # As under `torch_ops.plans`.
        return False
    return not (x.is_cuda and torch.cuda.is_current_stream_capturing())


def _check_rows(method: str, name: str, tensor: Tensor, count: int, unit: str) -> None:
    if tensor.dim() == 0 or tensor.shape[0] != count:
        raise RuntimeError(
            f"Graph.{method}: {name} must have a row for each of the {count} {unit}, "
            f"but has shape {list(tensor.shape)}"
        )


Graph.__module__ = "torch_ops"  # Saved files hold this name.
torch.serialization.add_safe_globals([Graph])
register_container(Graph, _all_tensors, _from_tensors)
