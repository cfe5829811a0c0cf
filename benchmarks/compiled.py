"""The `torch.compile` peer."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def compiled(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """`function` specialised to one case's shapes. Costs nothing unless it is called."""

    @functools.cache
    def compile_once() -> Callable[Parameters, Result]:
        # Cases share code objects, and dynamo stops compiling one after a few shapes.
        torch.compiler.reset()
        return torch.compile(function, fullgraph=True, dynamic=False)

    return lambda *args, **kwargs: compile_once()(*args, **kwargs)
