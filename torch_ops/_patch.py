"""Convert a model's modules to and from their `torch_ops.nn` counterparts, in place.

Only a module's class changes, so its parameters, hooks and every reference to it survive.
"""

import dis
import inspect
import itertools
import sys
from collections.abc import Callable, Iterator
from types import CodeType, MethodType
from typing import Any, SupportsIndex

import torch
from torch import Tensor
from torch.nn import Embedding as StockEmbedding
from torch.nn import EmbeddingBag as StockEmbeddingBag
from torch.nn import Module, Parameter
from torch.nn.utils import parametrize

from torch_ops.nn import Embedding, EmbeddingBag
from torch_ops.nn._accumulate_into import check_option

_REPLACEMENTS: dict[type[Module], type[Module]] = {
    StockEmbedding: Embedding,
    StockEmbeddingBag: EmbeddingBag,
}
_SUPPORTED_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_INTERCEPTORS = frozenset({"__torch_function__", "__torch_dispatch__"})
_patched_subclasses: dict[type[Module], type[Module]] = {}


def patch(model: Module, accumulate_into: str | None = None) -> list[str]:
    """Make the embeddings in `model` run on gpuops, and return the names of those that changed.

    Parameters, tied weights, hooks and a subclass's own behaviour are kept. A module whose
    lookup would stay PyTorch's, such as a subclass that calls `F.embedding` itself, is left alone.
    Names are those of `model.named_modules()`, so `model` itself is "".

    `accumulate_into`, unless None, is set on every gpuops embedding in the model. That counts as
    a change for one that ran on gpuops already.
    """
    check_option(accumulate_into)
    changed = _convert(model, _class_after_patch)
    if accumulate_into is not None:
        changed |= _set_accumulate_into(model, accumulate_into)
    return [name for name, _ in model.named_modules() if name in changed]


def unpatch(model: Module) -> list[str]:
    """Put the embeddings in `model` back on PyTorch, and return the names of those that changed.

    Modules that were built from `torch_ops.nn` are converted too, so that the model can be saved
    for a machine without this library.
    """
    changed = _convert(model, _class_after_unpatch)
    for module in changed.values():
        vars(module).pop("accumulate_into", None)
    return list(changed)


def _convert(
    model: Module, new_class_of: Callable[[Module], type[Module] | None]
) -> dict[str, Module]:
    if not isinstance(model, Module):
        raise TypeError(f"model must be a torch.nn.Module, but got {type(model).__name__}")
    # Choose every class first, so that a failure leaves the model as it was.
    changes = [
        (name, module, new_class)
        for name, module in model.named_modules()
        if (new_class := new_class_of(module)) is not None
    ]
    for _, module, new_class in changes:
        _set_class(module, new_class)
    return {name: module for name, module, _ in changes}


def _set_accumulate_into(model: Module, accumulate_into: str) -> dict[str, Module]:
    changed: dict[str, Module] = {}
    for name, module in model.named_modules():
        if (
            isinstance(module, Embedding | EmbeddingBag)
            and module.accumulate_into != accumulate_into
        ):
            module.accumulate_into = accumulate_into
            changed[name] = module
    return changed


def _class_after_patch(module: Module) -> type[Module] | None:
    cls: type[Module] = parametrize.type_before_parametrizations(module)
    stock = _stock_base(cls)
    if stock is None or issubclass(cls, _REPLACEMENTS[stock]):
        return None
    if not _reaches_stock_forward(module, stock) or not _has_supported_parameters(module):
        return None
    return _REPLACEMENTS[stock] if cls is stock else _patched_subclass(cls, stock)


def _class_after_unpatch(module: Module) -> type[Module] | None:
    cls = parametrize.type_before_parametrizations(module)
    if cls in _REPLACEMENTS.values():
        return _stock_base(cls)
    return vars(cls).get("_class_before_patch")


def _stock_base(cls: type) -> type[Module] | None:
    return next((stock for stock in _REPLACEMENTS if issubclass(cls, stock)), None)


def _set_class(module: Module, new_class: type[Module]) -> None:
    if parametrize.is_parametrized(module):
        # `parametrize` keeps its properties in a class on top of the module's own, which deep
        # copies share. So build another such class instead of changing that one's base.
        on_top = type(module)
        new_class = type(on_top.__name__, (new_class,), dict(vars(on_top)))
    saved_forwards = _saved_forwards(module)
    module.__class__ = new_class
    for attribute in saved_forwards:
        setattr(module, attribute, MethodType(new_class.forward, module))


def _saved_forwards(module: Module) -> list[str]:
    """Attributes in which a wrapper has put the class's `forward` aside, as Accelerate does."""
    forward = MethodType(type(module).forward, module)
    return [
        attribute
        for attribute, value in vars(module).items()
        if isinstance(value, MethodType) and value == forward
    ]


def _has_supported_parameters(module: Module) -> bool:
    tensors: list[Tensor] = list(module.parameters(recurse=False))
    if parametrize.is_parametrized(module, "weight"):
        originals = module.get_submodule("parametrizations.weight")
        tensors += [*originals.parameters(recurse=False), *originals.buffers(recurse=False)]
    shards = map(_local_shard, tensors)
    return all(shard.dtype in _SUPPORTED_DTYPES and _is_plain(shard) for shard in shards)


def _local_shard(tensor: Tensor) -> Tensor:
    # Importing DTensor is slow, and a model that holds one has imported it.
    dtensor = getattr(sys.modules.get("torch.distributed.tensor"), "DTensor", None)
    shard: Tensor = tensor._local_tensor if type(tensor) is dtensor else tensor  # type: ignore[attr-defined]
    return shard


def _is_plain(tensor: Tensor) -> bool:
    # Quantised tensors and their like intercept PyTorch's operators one by one, and not ours.
    own_classes = (cls for cls in type(tensor).__mro__ if cls not in Parameter.__mro__)
    return all(_INTERCEPTORS.isdisjoint(vars(cls)) for cls in own_classes)


def _reaches_stock_forward(module: Module, stock: type[Module]) -> bool:
    """Whether a call ends in `stock.forward` by a route that follows the module's class."""
    if "forward" in vars(module) and not _saved_forwards(module):
        return False
    subclasses = itertools.takewhile(lambda cls: cls is not stock, type(module).__mro__)
    return all(_calls_super_forward(cls) for cls in subclasses if "forward" in vars(cls))


def _calls_super_forward(cls: type) -> bool:
    """Whether `cls.forward`, or a method of `cls` that it leads to, says `super().forward`.

    This reads bytecode, because a class may have no source file and a trial call may have side
    effects. `super(type(self), self)` must not match: it recurses for ever in a derived class.
    """
    unvisited = dict(vars(cls))
    pending = ["forward"]
    while pending:
        method = unvisited.pop(pending.pop(), None)
        if not (inspect.isfunction(method) and inspect.isfunction(inner := inspect.unwrap(method))):
            continue
        # Without the class's name, `super(cls, self).forward` reads the same.
        names = [name for name in _names_used(inner.__code__) if name != cls.__name__]
        if ("super", "forward") in itertools.pairwise(names):
            return True
        pending += names
    return False


def _names_used(code: CodeType) -> Iterator[str]:
    """The globals and attributes that `code` and its nested functions name, in order."""
    for instruction in dis.get_instructions(code):
        if instruction.opcode in dis.hasname:
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _names_used(instruction.argval)


def _patched_subclass(cls: type[Module], stock: type[Module]) -> type[Module]:
    """`cls` with the replacement just above `stock`, where `super().forward` finds it."""

    def reduce_ex(module: Module, protocol: SupportsIndex) -> tuple[Any, ...]:
        # Pickle cannot find a generated class by name, so store `cls` and patch it on loading.
        recipe: Any = cls.__reduce_ex__(module, protocol)
        build, arguments, *state = recipe
        call = tuple(cls if part is type(module) else part for part in (build, *arguments))
        return (_build_and_patch, call, *state)

    if cls not in _patched_subclasses:
        members = {"__module__": __name__, "__reduce_ex__": reduce_ex, "_class_before_patch": cls}
        # The name stays because libraries pick out layers by it.
        _patched_subclasses[cls] = type(cls.__name__, (cls, _REPLACEMENTS[stock]), members)
    return _patched_subclasses[cls]


def _build_and_patch(build: Callable[..., Module], *arguments: object) -> Module:
    """Pickled models refer to this function, so its name and signature are permanent."""
    module = build(*arguments)
    if (stock := _stock_base(type(module))) is not None:
        module.__class__ = _patched_subclass(type(module), stock)
    return module
