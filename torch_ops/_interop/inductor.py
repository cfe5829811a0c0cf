"""Makes the copies that Inductor's in-place calls of our operators need.

Inductor drops a `clone()` that changes no value, and then decides which calls can write in place.
That goes wrong in two ways. What a call reads may now lie in what it writes. And where it must not
write in place, its own copy assumes a storage offset that the tensor need not have.
"""

from operator import getitem
from types import ModuleType
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from torch_ops._interop.after_import import after_import
from torch_ops._interop.schemas import written_places

_TO_COPY = "only_clone_these_tensors"


def register() -> None:
    after_import("torch._inductor.fx_passes.post_grad", _run_before_decomposing)


def _run_before_decomposing(passes: ModuleType) -> None:
    decompose = passes.decompose_auto_functionalized

    def copy_and_decompose(graph: Graph) -> None:
        for node in filter(_is_our_write, list(graph.nodes)):
            _insert_copies(node)
        decompose(graph)

    vars(passes)["decompose_auto_functionalized"] = copy_and_decompose


def _is_our_write(node: Node) -> bool:
    wrappers = torch.ops.higher_order
    return (
        node.target is wrappers.auto_functionalized
        or node.target is wrappers.auto_functionalized_v2
    ) and getattr(node.args[0], "namespace", None) in ("gpuops", "gpuops_runtime")


def _insert_copies(node: Node) -> None:
    def copy(source: Node) -> Node:
        with node.graph.inserting_before(node):
            clone = node.graph.call_function(torch.ops.aten.clone.default, (source,))
        clone.meta["val"] = source.meta["val"].clone()
        return clone

    arguments: dict[str, Any] = dict(node.kwargs)
    written: dict[Any, Any]
    # The second version of the wrapper lists what is written, and the first has it by name.
    if "_all_bases" in arguments:
        written = dict(enumerate(arguments.pop("_all_bases")))
    else:
        operator: Any = node.args[0]
        names = [operator._schema.arguments[place].name for place in written_places(operator)]
        written = {name: arguments.pop(name) for name in names}
    # Emptied and not removed: without the list, newer torch copies everything again.
    to_copy, node.meta[_TO_COPY] = node.meta.get(_TO_COPY, []), []
    for key in to_copy:
        written[key] = map_arg(written[key], copy)

    owners: set[Node] = set()
    map_arg(list(written.values()), lambda target: owners.add(_owner_of(target)))
    read: Any = map_arg(arguments, lambda each: copy(each) if _owner_of(each) in owners else each)
    if "_all_bases" in node.kwargs:
        node.kwargs = {**read, "_all_bases": list(written.values())}
    else:
        node.kwargs = {**read, **written}


def _owner_of(node: Any) -> Any:
    """The node whose memory this one views. The nodes' example tensors may be out of date."""
    viewing = node.args[0] if node.target is getitem else node
    return _owner_of(viewing.args[0]) if getattr(viewing.target, "is_view", False) else node
