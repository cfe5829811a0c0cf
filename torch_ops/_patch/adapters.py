"""PEFT's adapters on a table, which train a lookup of their own and freeze the table's."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from torch_ops.nn._lookups import embedding

# The private method in which a LoRA layer calls `F.embedding`, and the arguments that we know of.
_LOOKUP = "_embed"
_KNOWN_ARGUMENTS = frozenset({"self", "input", "weight", "input_fn", "output_fn"})


def can_patch_lora(module: Module) -> bool:
    if not _is_instance(module, "peft.tuners.lora", "Embedding"):
        return False
    lookup = getattr(type(module), _LOOKUP, None)
    return (
        inspect.isfunction(lookup)
        and lookup.__module__.startswith("peft.")
        and _KNOWN_ARGUMENTS.issuperset(inspect.signature(lookup).parameters)
        and _LOOKUP not in vars(module)
    )


def is_patched_lora(module: Module) -> bool:
    return getattr(vars(module).get(_LOOKUP), "func", None) is look_up_lora


def patch_lora(layer: Any) -> None:
    # Holding the table and not the layer makes no cycle, and suits a replica of the layer too.
    vars(layer)[_LOOKUP] = functools.partial(look_up_lora, layer.get_base_layer())


def unpatch_lora(layer: Module) -> None:
    del vars(layer)[_LOOKUP]


def tables_of_other_adapters(model: Module) -> set[Module]:
    """The tables under an adapter whose trained lookup stays PyTorch's."""
    layers: list[Any] = [
        module
        for module in model.modules()
        if _is_instance(module, "peft.tuners.tuners_utils", "BaseTunerLayer")
        and not (can_patch_lora(module) or is_patched_lora(module))
    ]
    return {layer.get_base_layer() for layer in layers}


def look_up_lora(
    table: torch.nn.Embedding,
    input: Tensor,
    weight: Tensor,
    input_fn: Callable[[tuple[Tensor]], Tensor] | None = None,
    output_fn: Callable[[Tensor], Tensor] | None = None,
) -> Tensor:
    """Pickles name this function, so its path and its first argument are permanent."""
    rows = embedding(
        input if input_fn is None else input_fn((input,)),
        weight,
        table.padding_idx,
        table.max_norm,
        table.norm_type,
        table.scale_grad_by_freq,
        table.sparse,
        accumulate_into=None,
    )
    return rows if output_fn is None else output_fn(rows)


def _is_instance(module: Module, package: str, class_name: str) -> bool:
    # PEFT is optional and slow to import, and a model that holds one of its layers has imported it.
    return isinstance(module, getattr(sys.modules.get(package), class_name, ()))
