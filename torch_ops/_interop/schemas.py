"""Finds our operators, and reads their schemas."""

from collections.abc import Iterator
from typing import Any

import torch

Operator = Any  # An overload, such as `torch.ops.gpuops.sum.default`.


def all_operators() -> Iterator[Operator]:
    for qualified in torch._C._dispatch_get_all_op_names():
        namespace, _, full_name = qualified.partition("::")
        if namespace == "gpuops":
            name, _, overload = full_name.partition(".")
            yield getattr(getattr(torch.ops.gpuops, name), overload or "default")


def written_places(operator: Operator) -> list[int]:
    """The positions of the arguments that it writes to."""
    return [place for place, each in enumerate(operator._schema.arguments) if each.is_write]
