"""Lets an object that holds tensors be an input of `torch.export`."""

from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor
from torch.utils._pytree import GetAttrKey, register_pytree_node


def register_container(
    kind: type,
    tensors_of: Callable[[Any], dict[str, Tensor]],
    from_tensors: Callable[[Iterable[Any]], object],
) -> None:
    def flatten_with_keys(instance: object) -> tuple[list[tuple[Any, Any]], None]:
        return [(GetAttrKey(name), each) for name, each in tensors_of(instance).items()], None

    register_pytree_node(
        kind,
        lambda instance: (list(tensors_of(instance).values()), None),
        lambda tensors, _: from_tensors(tensors),
        serialized_type_name=f"torch_ops.{kind.__name__}",
        flatten_with_keys_fn=flatten_with_keys,
    )
