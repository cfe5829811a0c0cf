"""`patch`, `unpatch` and `is_patched`: which modules change, and what is reported."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import MethodType

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.utils import parametrize

from torch_ops._patch import adapters
from torch_ops._patch.mark import is_marked, mark, unmark
from torch_ops._patch.routes import reaches_forward_of, saved_forwards
from torch_ops.nn import Embedding, EmbeddingBag
from torch_ops.nn._accumulate_into import check_option
from torch_ops.nn._coverage import could_take_table

_STOCK_CLASSES: dict[type[Module], type[Module]] = {
    Embedding: torch.nn.Embedding,
    EmbeddingBag: torch.nn.EmbeddingBag,
}


def patch(model: Module, accumulate_into: str | None = None) -> list[str]:
    """Make the embeddings in `model` run on gpuops, and return the names of those that changed.

    Each module keeps its class, parameters and hooks, and a call that our kernels cannot take still
    goes to PyTorch's. A module whose every lookup would stay PyTorch's, such as a subclass that
    calls `F.embedding` itself, is left alone. Names are those of `model.named_modules()`, so
    `model` itself is "".

    `accumulate_into`, unless None, is set on every gpuops embedding in the model. That counts as
    a change for one that ran on gpuops already.
    """
    _check_module("model", model)
    check_option(accumulate_into)
    # Choose first, so that a failure leaves the model as it was.
    excluded = adapters.tables_of_other_adapters(model)
    tables = {module for module in model.modules() if module not in excluded and _gains(module)}
    loras = set(filter(adapters.can_patch_lora, model.modules()))

    for table in tables:
        with _rebinding_saved_forwards(table):
            mark(table)
    for layer in loras:
        adapters.patch_lora(layer)
    changed = tables | loras
    if accumulate_into is not None:
        changed |= _set_accumulate_into(model, accumulate_into)
    return [name for name, module in model.named_modules() if module in changed]


def unpatch(model: Module) -> list[str]:
    """Put the embeddings in `model` back on PyTorch, and return the names of those that changed.

    Modules that were built from `torch_ops.nn` are converted too, so that the model can be saved
    for a machine without this library.
    """
    _check_module("model", model)
    return [name for name, module in model.named_modules() if _put_back(module)]


def is_patched(module: Module) -> bool:
    """Whether `module` itself sends its lookups to gpuops. Its submodules are not examined.

    That holds for a module that `patch` converted, and for one from `torch_ops.nn`.
    """
    _check_module("module", module)
    return _is_our_table(module) or adapters.is_patched_lora(module)


def _check_module(name: str, value: object) -> None:
    if not isinstance(value, Module):
        raise TypeError(f"{name} must be a torch.nn.Module, but got {type(value).__name__}")


def _is_our_table(module: Module) -> bool:
    return is_marked(module) or isinstance(module, Embedding | EmbeddingBag)


def _gains(module: Module) -> bool:
    stock = next((cls for cls in _STOCK_CLASSES.values() if isinstance(module, cls)), None)
    return (
        stock is not None
        and not _is_our_table(module)
        and reaches_forward_of(stock, module)
        and all(map(could_take_table, _stored_weights(module)))
    )


def _stored_weights(module: Module) -> list[Tensor]:
    """The weight, or what a parametrization makes it from: computing it could have side effects."""
    if parametrize.is_parametrized(module, "weight"):
        originals = module.get_submodule("parametrizations.weight")
        return [*originals.parameters(recurse=False), *originals.buffers(recurse=False)]
    weight = getattr(module, "weight", None)
    return [weight] if isinstance(weight, Tensor) else []


def _set_accumulate_into(model: Module, accumulate_into: str) -> set[Module]:
    tables = filter(_is_our_table, model.modules())
    changed = {table for table in tables if table.accumulate_into != accumulate_into}
    for table in changed:
        vars(table)["accumulate_into"] = accumulate_into
    return changed


def _put_back(module: Module) -> bool:
    if adapters.is_patched_lora(module):
        adapters.unpatch_lora(module)
        return True
    stock = _STOCK_CLASSES.get(parametrize.type_before_parametrizations(module))
    if stock is not None:
        with _rebinding_saved_forwards(module):
            _set_class(module, stock)
    elif not is_marked(module):
        return False
    unmark(module)
    return True


def _set_class(module: Module, new_class: type[Module]) -> None:
    if parametrize.is_parametrized(module):
        # `parametrize` keeps its properties in a class on top of the module's own, which deep
        # copies share. So build another such class instead of changing that one's base.
        on_top = type(module)
        new_class = type(on_top.__name__, (new_class,), dict(vars(on_top)))
    module.__class__ = new_class


@contextmanager
def _rebinding_saved_forwards(module: Module) -> Iterator[None]:
    attributes = saved_forwards(module)
    yield
    for attribute in attributes:
        # Stored after the mark, so that unpickling installs our `forward` before it binds this.
        del vars(module)[attribute]
        vars(module)[attribute] = MethodType(type(module).forward, module)
