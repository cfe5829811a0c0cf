"""Corrects the arguments of our operators where Dynamo would pass them on wrongly.

`Traced` values are Dynamo's VariableTrackers. It has no public hook for an operator's call.
"""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from torch_ops._interop.after_import import after_import
from torch_ops._interop.schemas import Operator, all_operators

Traced = Any

_library = torch.library.Library("gpuops_runtime", "FRAGMENT")


def register() -> None:
    _library.define(
        "with_grad_dtype(Tensor(a) weight, ScalarType dtype) -> Tensor(a)",
        tags=torch.Tag.pt2_compliant_tag,
    )
    _library.impl("with_grad_dtype", _with_grad_dtype, "CompositeImplicitAutograd")
    after_import("torch._dynamo.variables.torch", _correct_calls)


def _correct_calls(module: ModuleType) -> None:
    trace_call = module.TorchInGraphFunctionVariable.call_function
    ours = {id(entry): each for each in all_operators() for entry in (each, each.overloadpacket)}

    def trace_corrected_call(function: Traced, tracer: Any, args: Any, kwargs: Any) -> Traced:
        if (operator := ours.get(id(function.value))) is not None:
            args = list(args)
            for place, parameter in enumerate(operator._schema.arguments[: len(args)]):
                args[place] = _corrected(tracer, operator, parameter.name, args[place])
            kwargs = {name: _corrected(tracer, operator, name, kwargs[name]) for name in kwargs}
        return trace_call(function, tracer, args, kwargs)

    module.TorchInGraphFunctionVariable.call_function = trace_corrected_call


def _corrected(tracer: Any, operator: Operator, name: str, argument: Traced) -> Traced:
    from torch._dynamo.variables import ListVariable
    from torch._dynamo.variables.tensor import SymNodeVariable

    if name == "weight" and operator.name().startswith("gpuops::embedding"):
        return _keeping_grad_dtype(tracer, argument)
    # torch takes a lone int for a list of dims, but not once that int has turned dynamic.
    takes_one_or_more = any(
        each.name == name and each.N == 1 for each in operator._schema.arguments
    )
    if takes_one_or_more and isinstance(argument, SymNodeVariable):
        return ListVariable([argument])
    return argument


def _keeping_grad_dtype(tracer: Any, weight: Traced) -> Traced:
    """The tensor that stands for a table while its backward is traced has lost its grad_dtype."""
    from torch._dynamo.source import AttrSource
    from torch._dynamo.variables import VariableTracker

    if not weight.is_tensor() or weight.source is None or torch.compiler.is_exporting():
        return weight
    given = weight.as_proxy().node.meta.get("grapharg")
    real = None if given is None else given.example
    if not (isinstance(real, Tensor) and real.requires_grad and real.is_leaf):
        return weight
    # With its source, the dtype is guarded: another one compiles the graph again.
    dtype = VariableTracker.build(tracer, real.grad_dtype, AttrSource(weight.source, "grad_dtype"))
    if dtype.as_python_constant() in (None, real.dtype):
        return weight
    restore = VariableTracker.build(tracer, torch.ops.gpuops_runtime.with_grad_dtype.default)
    return restore.call_function(tracer, [weight, dtype], {})


def _with_grad_dtype(weight: Tensor, dtype: torch.dtype) -> Tensor:
    if not weight.is_leaf:  # The stand-in never is one.
        torch.ops.gpuops._set_gradient_dtype(weight, dtype)
    return weight
