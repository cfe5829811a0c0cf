"""Whether a call of a module ends in the `forward` of PyTorch's class, where gpuops takes over."""

import inspect
import itertools
from collections.abc import Iterator
from types import CodeType, MethodType

from torch.nn import Module

from torch_ops._patch.forwards import replaced_forwards


def reaches_forward_of(stock: type[Module], module: Module) -> bool:
    if "forward" in vars(module) and not saved_forwards(module):
        return False
    subclasses = itertools.takewhile(lambda cls: cls is not stock, type(module).__mro__)
    return all(_calls_inherited_forward(cls) for cls in subclasses if "forward" in vars(cls))


def saved_forwards(module: Module) -> list[str]:
    """Attributes in which a wrapper has put the class's `forward` aside, as Accelerate does."""
    forward = type(module).forward
    # The wrapper may be older than the first `patch`, and hold the `forward` of that time.
    forwards = (forward, replaced_forwards.get(forward))
    return [
        attribute
        for attribute, value in vars(module).items()
        if isinstance(value, MethodType) and value.__self__ is module and value.__func__ in forwards
    ]


def _calls_inherited_forward(cls: type) -> bool:
    """Whether `cls.forward`, or a method of `cls` that it leads to, names a base's `forward`.

    This goes by names, since a class may have no source file and a trial call may have side
    effects. It decides only whether the module is worth patching: no result depends on it.
    """
    bases = {"super", *(base.__name__ for base in cls.__mro__[1:])}
    unvisited = dict(vars(cls))
    pending = ["forward"]
    while pending:
        method = unvisited.pop(pending.pop(), None)
        if inspect.isfunction(method) and inspect.isfunction(inner := inspect.unwrap(method)):
            names = set(_names_in(inner.__code__))
            if "forward" in names and not bases.isdisjoint(names):
                return True
            pending += names
    return False


def _names_in(code: CodeType) -> Iterator[str]:
    """The globals and attributes that a function and those nested in it name."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
