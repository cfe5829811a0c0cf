"""Element-by-element checks. One error figure for a whole tensor would hide a wrong row."""

from collections.abc import Sequence

import torch
from torch import Tensor


class WrongResultError(Exception):
    """Our result differs from the reference."""


def poison_next_allocation(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> None:
    """Frees a block of NaNs for the allocator to reuse, so that an unwritten output shows."""
    torch.full(shape, torch.nan, dtype=dtype, device=device)


def sum_tolerance(exact: Tensor, magnitude: Tensor, dtype: torch.dtype) -> Tensor:
    """The error allowed in a float32 sum rounded once to `dtype`.

    `magnitude` is the sum of the terms' absolute values.
    """
    result = torch.finfo(dtype)
    rounding = exact.abs().clamp_(min=result.smallest_normal).mul_(result.eps / 2)
    return rounding.add_(magnitude, alpha=4 * torch.finfo(torch.float32).eps)


def first_true(mask: Tensor) -> tuple[int, ...] | None:
    """The position of the first true element, without listing the others as `nonzero` would."""
    if not mask.any():
        return None
    if mask.dim() == 0:
        return ()
    flat_position = mask.flatten().to(torch.uint8).argmax()
    return tuple(int(index) for index in torch.unravel_index(flat_position, mask.shape))


def check_equal(actual: Tensor, expected: Tensor) -> None:
    check_shape_and_dtype(actual, expected)
    if (position := first_true(actual != expected)) is not None:
        raise WrongResultError(
            f"element {list(position)} is {actual[position].item()}, "
            f"expected {expected[position].item()}"
        )


def check_close(actual: Tensor, exact: Tensor, dtype: torch.dtype, tolerance: Tensor) -> None:
    """Raises unless `actual` has `dtype` and each element is within `tolerance` of `exact`."""
    check_shape_and_dtype(actual, torch.empty_like(exact, dtype=dtype, device="meta"))
    # A NaN fails this comparison, as it should.
    is_close = (actual - exact).abs_() <= tolerance
    if (position := first_true(~is_close)) is not None:
        raise WrongResultError(
            f"element {list(position)} is {actual[position].item()}, "
            f"expected {exact[position].item()}"
        )


def check_shape_and_dtype(actual: Tensor, expected: Tensor) -> None:
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        raise WrongResultError(
            f"got {actual.dtype} {list(actual.shape)}, "
            f"expected {expected.dtype} {list(expected.shape)}"
        )
