"""Comparisons that judge each element alone and name the first one that is wrong."""

import torch

FLOAT_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
HALF_DTYPES = FLOAT_DTYPES[:2]
INDEX_DTYPES = (torch.int32, torch.int64)

_INTEGER_OF_SIZE = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def bits(tensor):
    """A view of `tensor` as integers, in which NaN equals itself and the two zeros differ."""
    return tensor.detach().view(_INTEGER_OF_SIZE[tensor.element_size()])


def assert_same_bits(actual, expected):
    __tracebackhide__ = True
    assert actual.dtype == expected.dtype
    assert actual.shape == expected.shape
    assert actual.device == expected.device
    _assert_all(bits(actual) == bits(expected), actual=actual, expected=expected)


def assert_rounded_once(actual, exact, slack=0.0):
    """Check that `actual` is the rounding of some value within `slack` of the float64 `exact`."""
    __tracebackhide__ = True
    assert exact.dtype == torch.float64
    assert actual.shape == exact.shape
    actual = actual.detach()
    bound = slack + _half_ulp(exact.abs() + slack, actual.dtype)
    near = exact.isfinite() & ((actual.double() - exact).abs() <= bound)
    same = (actual == exact.to(actual.dtype)) | (actual.isnan() & exact.isnan())
    _assert_all(near | same, actual=actual, exact=exact, bound=bound)


def tensors_of(result):
    return (result,) if torch.is_tensor(result) else tuple(result)


def assert_same_results(actual, expected):
    __tracebackhide__ = True
    for pair in zip(tensors_of(actual), tensors_of(expected), strict=True):
        assert_same_bits(*pair)


def summation_slack(magnitude, count, *dtypes):
    """The error allowed in a scaled sum of `count` terms whose sizes add up to `magnitude`.

    The sum runs in float32 unless all of `dtypes` are float64. It may lose two roundings for each
    level of a binary tree, and twelve more to the scale factors and the reference's own error.
    """
    accumulator = torch.float64 if set(dtypes) == {torch.float64} else torch.float32
    return (12 + 2 * count.double().log2()) * torch.finfo(accumulator).eps / 2 * magnitude


def _half_ulp(magnitude, dtype):
    info = torch.finfo(dtype)
    exponent_field = 0x7FF << 52
    power_of_two = (bits(magnitude.clamp(min=info.tiny)) & exponent_field).view(torch.float64)
    return power_of_two * (info.eps / 2)


def _assert_all(right, **shown):
    __tracebackhide__ = True
    if right.all():
        return
    wrong = ~right
    first = wrong.flatten().byte().argmax().cpu()
    index = tuple(int(i) for i in torch.unravel_index(first, wrong.shape)) if wrong.dim() else ()
    values = ", ".join(f"{name} {tensor[index].item()!r}" for name, tensor in shown.items())
    raise AssertionError(
        f"{int(wrong.sum())} of {wrong.numel()} elements are wrong, first {list(index)}: {values}"
    )
