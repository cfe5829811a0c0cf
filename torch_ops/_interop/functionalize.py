"""Makes a compiled in-place call on a view write to that view.

torch rebuilds such a view from its storage offset, which Inductor loses once it is dynamic, and
which is stale when an input starts elsewhere in its storage. So the graph gets a twin of the
operator, which takes the views' bases and where in them each view lies. An export must not name a
twin, so where torch would go wrong there, the call writes to a copy that is then copied back.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.utils._pytree import tree_leaves, tree_map

from torch_ops._interop.schemas import Operator, all_operators, written_places

_twins = torch.library.Library("gpuops_runtime", "FRAGMENT")
_rules = torch.library.Library("gpuops", "FRAGMENT")


def register() -> None:
    for operator in filter(written_places, all_operators()):
        name, _, parameters = str(operator._schema).removeprefix("gpuops::").partition("(")
        _twins.define(f"{name}(SymInt[] views, {parameters}", tags=torch.Tag.pt2_compliant_tag)
        _twins.impl(name, partial(_run_on_views, operator), "CompositeExplicitAutograd")
        rule = partial(_functionalize, getattr(torch.ops.gpuops_runtime, name).default)
        torch.library.register_torch_dispatch(operator, FunctionalTensorMode, rule, lib=_rules)


def _functionalize(
    twin: Operator, mode: Any, operator: Operator, types: Any, args: Any, kwargs: Any
) -> Any:
    places = written_places(operator)
    written = tree_leaves([args[place] for place in places])
    is_exporting = torch.compiler.is_exporting()
    if all(each._base is None or (is_exporting and _has_fixed_place(each)) for each in written):
        return mode.__torch_dispatch__(operator, types, args, kwargs)

    views: list[int | torch.SymInt] = []
    copies: list[tuple[Tensor, Tensor]] = []

    def base_of(view: Tensor) -> Tensor:
        base = view if view._base is None else view._base
        if base is not view and (is_exporting or not _can_rebuild(view, base)):
            copies.append((view, base := view.clone()))
            view = base
        # As a difference, Inductor works the offset out and does not ask the view for it.
        views.extend((base.storage_offset() - view.storage_offset(), view.dim()))
        views.extend((*view.shape, *view.stride()))
        return base

    with mode:
        args = _with_written(args, places, base_of)
        result = operator(*args, **kwargs) if is_exporting else twin(views, *args, **kwargs)
        for view, copy in copies:
            view.copy_(copy)
    return result


def _has_fixed_place(view: Tensor) -> bool:
    base: Any = view._base
    offsets = base.storage_offset(), view.storage_offset()
    return (
        all(type(each) is int for each in offsets) and not offsets[0] and _can_rebuild(view, base)
    )


def _can_rebuild(view: Tensor, base: Tensor) -> bool:
    reads_alike = (view.dtype, view.is_neg()) == (base.dtype, base.is_neg())
    # Only a dense base keeps its strides when it is copied.
    return reads_alike and is_non_overlapping_and_dense_or_false(base)


def _run_on_views(operator: Operator, views: list[int], *args: Any, **kwargs: Any) -> Any:
    rebuild = partial(_next_view, iter(views))
    return operator(*_with_written(args, written_places(operator), rebuild), **kwargs)


def _next_view(numbers: Iterator[int], base: Tensor) -> Tensor:
    offset, rank = base.storage_offset() - next(numbers), int(next(numbers))
    sizes, strides = ([next(numbers) for _ in range(rank)] for _ in range(2))
    return base.as_strided(sizes, strides, offset)


def _with_written(args: Sequence[Any], places: list[int], replace: Any) -> list[Any]:
    return [tree_map(replace, arg) if place in places else arg for place, arg in enumerate(args)]
