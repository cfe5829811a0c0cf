"""Rules for operators with keyword-only tensors, which torch.library.register_vmap refuses."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._functorch.autograd_function import custom_function_call_vmap_helper
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter

from torch_ops._interop.vmap.batch import Batch, batch_first, meta_sample

_library = torch.library.Library("gpuops", "FRAGMENT")


@dataclasses.dataclass(frozen=True)
class NamedCall:
    """A batch of calls to an operator, with every argument under its name in the schema."""

    operator: Callable[..., Any]
    batch: Batch
    arguments: dict[str, Any]
    dims: dict[str, int | None]

    def is_batched(self, *names: str) -> bool:
        return any(self.dims.get(name) is not None for name in names)

    def has(self, name: str) -> bool:
        return self.arguments.get(name) is not None

    def samples(self, name: str) -> Tensor:
        """The argument of each sample, along dim 0."""
        return batch_first(self.arguments[name], self.dims[name], self.batch)

    def run(self, /, **changes: Any) -> Any:
        return self.operator(**self.arguments | changes)

    def check_one_sample(self, dtype: torch.dtype | None = None) -> None:
        tensors = {name: x for name, x in self.arguments.items() if isinstance(x, Tensor)}
        self.run(**{name: meta_sample(x, self.dims[name]).to(dtype) for name, x in tensors.items()})


def register_rule(
    name: str, rule: Callable[[NamedCall], tuple[Any, Any]], checked_as: torch.dtype | None = None
) -> None:
    """`checked_as` is for dtypes that autocast reconciles, which it does not for meta tensors."""

    def kernel(*args: Any, **kwargs: Any) -> Any:
        operator = getattr(torch.ops.gpuops, name).default
        defaults = {each.name: each.default_value for each in operator._schema.arguments}

        def apply_rule(batch: Batch, in_dims: Any, arguments: dict[str, Any]) -> tuple[Any, Any]:
            call = NamedCall(operator, batch, arguments, in_dims[0])
            call.check_one_sample(checked_as)
            return rule(call)

        interpreter: Any = retrieve_current_functorch_interpreter()
        return custom_function_call_vmap_helper(
            interpreter,
            apply_rule,
            lambda arguments: operator(**arguments),
            defaults | dict(zip(defaults, args, strict=False)) | kwargs,
        )

    _library.impl(name, kernel, "FuncTorchBatched")
