"""Many embedding tables behind one lookup."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from torch_ops._rows.lookup import Layer, look_up
from torch_ops.nn import _torch_internals as internals

Tables = TypeVar("Tables", bound="EmbeddingTables")

_look_up_outside_graph = internals.never_compiled(look_up)


class EmbeddingTables(nn.ModuleList):
    """A list of `nn.EmbeddingBag`s that are all looked up in one launch.

    `shapes` has the rows and the width of each table, and `mode` is "sum" or "mean", for all the
    tables or for each. `features[f]` is the table of feature `f`; by default each table has one
    feature. The parameters and the state dict are those of a `ModuleList` of bags. With an
    optimizer from `torch_ops.optim`, no gradient of a table's size is stored.

    >>> tables = torch_ops.nn.EmbeddingTables([(1000, 16), (50, 8)])
    >>> tables(torch.tensor([[3, 7], [999, 7], [3, 0]])).shape  # one id a sample for each table
    torch.Size([3, 24])
    """

    features: list[int] | None

    def __init__(
        self,
        shapes: Iterable[tuple[int, int]],
        mode: str | Sequence[str] = "sum",
        *,
        features: Iterable[int] | None = None,
        device: torch.device | str | int | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        shapes = list(shapes)
        modes = [mode] * len(shapes) if isinstance(mode, str) else mode
        if len(modes) != len(shapes):
            raise ValueError(f"EmbeddingTables: {len(modes)} modes came for {len(shapes)} tables")
        bags = (
            nn.EmbeddingBag(rows, width, mode=own_mode, device=device, dtype=dtype)
            for (rows, width), own_mode in zip(shapes, modes, strict=True)
        )
        self._adopt(bags, features)

    @classmethod
    def from_bags(
        cls: type[Tables], bags: Iterable[nn.Module], *, features: Iterable[int] | None = None
    ) -> Tables:
        """Makes a layer from existing `nn.EmbeddingBag`s, and shares their weights and modes."""
        layer = cls.__new__(cls)
        nn.ModuleList.__init__(layer)
        layer._adopt(bags, features)
        return layer

    def _adopt(self, bags: Iterable[nn.Module], features: Iterable[int] | None) -> None:
        for position, bag in enumerate(bags):
            _check_bag(position, bag)
            self.append(bag)
        if len(self) == 0:
            raise ValueError("EmbeddingTables: there must be at least one table")
        self.features = None if features is None else _checked(features, len(self))

    def forward(
        self,
        indices: Tensor,
        offsets: Tensor | None = None,
        per_sample_weights: Tensor | None = None,
    ) -> Tensor:
        """Returns a row for each sample, with the features' pooled vectors side by side.

        `indices` has the ids of feature 0 for the whole batch, then those of feature 1, and so on,
        with `features * batch + 1` offsets. Without offsets it is [batch, features], one id each.
        `per_sample_weights` has the shape of `indices`, and needs every mode to be "sum".
        """
        tables: list[Tensor] = []
        means: list[int] = []
        sparse: list[bool] = []
        for position, bag in enumerate(self):
            if not torch.jit.is_scripting():  # type: ignore[attr-defined]
                _check_bag(position, bag)
            tables.append(bag.weight)  # type: ignore[arg-type]
            means.append(int(bag.mode == "mean"))
            sparse.append(bag.sparse)  # type: ignore[arg-type]
        features = self.features
        if features is None:
            features = list(range(len(tables)))
        return pool_tables(tables, features, means, sparse, indices, offsets, per_sample_weights)

    def __getitem__(self, index: Any) -> Any:
        """A slice is a plain list of bags, since the features of a part are not defined."""
        if isinstance(index, slice):
            return nn.ModuleList(list(self)[index])
        return super().__getitem__(index)


def pool_tables(
    tables: list[Tensor],
    features: list[int],
    means: list[int],
    sparse: list[bool],
    indices: Tensor,
    offsets: Tensor | None,
    per_sample_weights: Tensor | None,
) -> Tensor:
    """The layer's lookup, in eager mode, compiled or scripted."""
    if not torch.jit.is_scripting():  # type: ignore[attr-defined]
        layer = Layer(tables, features, means, sparse)
        if not torch.compiler.is_compiling():
            return look_up(layer, indices, offsets, per_sample_weights)
        if torch.is_grad_enabled() and internals.may_break_graph():
            return _look_up_outside_graph(layer, indices, offsets, per_sample_weights)
    pooled: Tensor = torch.ops.gpuops._pool_tables(
        tables, indices, offsets, features, means, per_sample_weights
    )
    return pooled


def _checked(features: Iterable[int], tables: int) -> list[int]:
    listed = [operator.index(table) for table in features]
    if not listed or not all(0 <= table < tables for table in listed):
        raise ValueError(
            f"EmbeddingTables: features must list tables in [0, {tables}), but is {listed}"
        )
    return listed


def _check_bag(position: int, bag: nn.Module) -> None:
    if not isinstance(bag, nn.EmbeddingBag):
        raise TypeError(
            f"EmbeddingTables: table {position} must be an nn.EmbeddingBag, "
            f"but is a {type(bag).__module__}.{type(bag).__name__}"
        )
    if bag.mode not in ("sum", "mean"):
        option = f"mode={bag.mode!r}"
    elif bag.padding_idx is not None or bag.max_norm is not None or bag.scale_grad_by_freq:
        option = "padding_idx, max_norm or scale_grad_by_freq"
    elif internals.has_weight_from_hook(bag):
        option = "a weight that a hook computes"
    else:
        return
    raise ValueError(
        f"EmbeddingTables: table {position} has {option}, but the layer calls no bag, and only "
        "sums or averages rows. Keep that table in a torch_ops.nn.EmbeddingBag of its own."
    )
