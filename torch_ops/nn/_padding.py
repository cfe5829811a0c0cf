"""The modules' `padding_idx`, as the operators take it."""

from torch import Tensor


def padding_row(module_name: str, padding_idx: int | None, weight: Tensor) -> int | None:
    """Count a negative `padding_idx` from the end, since the operators refuse one.

    The constructors do this too, but the attribute may be assigned afterwards.
    """
    if padding_idx is None or padding_idx >= 0:
        return padding_idx
    num_rows = weight.size(0)
    if padding_idx < -num_rows:
        raise IndexError(
            f"{module_name}: padding_idx is {padding_idx}, but must be in [{-num_rows}, {num_rows})"
        )
    return num_rows + padding_idx
