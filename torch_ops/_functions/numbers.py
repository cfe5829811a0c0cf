"""Hands plain numbers to operators whose schemas want a tensor or a constant."""

from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

_TRACED_NUMBERS = (float, int, bool, torch.SymFloat, torch.SymInt)


def is_number(value: object) -> bool:
    return isinstance(value, (float, int, torch.SymFloat, torch.SymInt, Real))


def is_integer(value: object) -> bool:
    return isinstance(value, (int, torch.SymInt, Integral))


def number_as_tensor(
    value: Tensor | float, dtype: torch.dtype, device: torch.device | None
) -> Tensor:
    """A number as a 0-d tensor. Anything else is left for the operator to take or refuse."""
    if isinstance(value, Tensor) or not is_number(value):
        return value  # type: ignore[return-value]
    if torch.compiler.is_compiling():
        # A factor stays an input of the graph, whereas a fill value recompiles when it changes.
        return torch.ones((), dtype=dtype, device=device) * value
    # A fill does not wait for the GPU, as the copy in torch.tensor would.
    return torch.full((), value, dtype=dtype, device=device)


def update_factors(
    alpha: float, scale: Tensor | float | None, table: Tensor
) -> tuple[float, Tensor | None]:
    """An `alpha` and a `scale` with the same product, of the kinds that an update takes."""
    has_plain_scale = scale is not None and not isinstance(scale, Tensor)
    if _varies_in_graph(alpha) or (has_plain_scale and _varies_in_graph(scale)):
        # The operator's alpha is a constant of the graph, so each new value would recompile it.
        factor = torch.ones((), dtype=torch.float64, device=table.device) * alpha
        return 1.0, factor if scale is None else factor * scale
    if scale is None or isinstance(scale, Tensor) or not is_number(scale):
        return alpha, scale  # type: ignore[return-value]
    return alpha * scale, None


def _varies_in_graph(number: Any) -> bool:
    if not torch.compiler.is_compiling():
        return False
    # Imported late, since it loads sympy.
    from torch.fx.experimental.symbolic_shapes import has_static_value

    # A NumPy number is traced as a tensor.
    return not (type(number) in _TRACED_NUMBERS and has_static_value(number))
