"""Lets an object that holds tensors be an input of `torch.export` or of a checkpointed function."""

from collections.abc import Iterable, Sequence
from typing import Any

from torch.utils._pytree import GetAttrKey, register_pytree_node


def register_attributes(kind: type, tensors: Sequence[str], constants: Sequence[str]) -> None:
    def flatten(instance: object) -> tuple[list[Any], list[Any]]:
        state = vars(instance)
        return [state[name] for name in tensors], [state[name] for name in constants]

    def flatten_with_keys(instance: object) -> tuple[list[tuple[Any, Any]], list[Any]]:
        leaves, context = flatten(instance)
        return list(zip(map(GetAttrKey, tensors), leaves, strict=True)), context

    def unflatten(leaves: Iterable[Any], context: list[Any]) -> object:
        instance: object = object.__new__(kind)
        vars(instance).update(zip([*tensors, *constants], [*leaves, *context], strict=True))
        return instance

    register_pytree_node(
        kind,
        flatten,
        unflatten,
        serialized_type_name=f"torch_ops.{kind.__name__}",
        flatten_with_keys_fn=flatten_with_keys,
    )
