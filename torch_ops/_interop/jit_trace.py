"""Lets torch.jit.trace follow a number that comes from a size, such as `table.size(0)`.

While tracing, such a number is a tensor. torch connects it to its own operators, but hands ours its
value, which the trace would keep as a constant.
"""

from typing import Any

import torch
from torch.jit._builtins import _register_builtin

from torch_ops._interop.schemas import Operator, all_operators

_CONVERSIONS = {
    "int": "aten::Int",
    "Optional[int]": "aten::Int",
    "float": "aten::Float",
}


def register() -> None:
    # A dim or `splits` is not such a number, and the reductions are spared this wrapper's time.
    for operator in all_operators():
        if "SymInt" in str(operator._schema) or " float " in str(operator._schema):
            _wrap(operator, operator)
            _wrap(operator.overloadpacket, operator)


def _wrap(entry: Any, operator: Operator) -> None:
    run, is_tracing = entry._op, torch._C._is_tracing

    def call(*args: Any, **kwargs: Any) -> Any:
        result = run(*args, **kwargs)
        if is_tracing():
            _connect_numbers(operator, args, kwargs)
        return result

    entry._op = call
    _register_builtin(call, operator._schema.name)  # TorchScript knows an operator by this object.


def _connect_numbers(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    bindings: Any = torch._C  # Its stubs leave out part of the tracer.
    graph = bindings._get_tracing_state().graph()
    node = list(graph.nodes())[-1]
    for place, parameter in enumerate(operator._schema.arguments):
        given = args[place] if place < len(args) else kwargs.get(parameter.name)
        conversion = _CONVERSIONS.get(str(parameter.type))
        if conversion and isinstance(given, torch.Tensor):
            number = graph.create(conversion, [bindings._get_value_trace(given)])
            number.output().setType(node.inputsAt(place).type())
            node.replaceInput(place, number.insertBefore(node).output())
