"""Offsets and counts that do not fit in 32 bits. Each test knows its answer."""

import pytest
import torch
from support.broadcast import Case, ops
from support.compare import assert_same_bits
from support.memory import require_memory

pytestmark = [pytest.mark.cuda, pytest.mark.large]


def test_every_kernel_past_2_to_the_31_elements():
    """The rows repeat with a period that does not divide 2^31."""
    require_memory("cuda", 40)
    repeats, width = 2**31 // (7 * 4096) + 3, 4096
    period = torch.randint(-1, 2, (7, width), device="cuda").bfloat16()
    scale = torch.randint(-1, 2, (width,), device="cuda").bfloat16()
    x = period.repeat(repeats, 1)

    def assert_repeats(result, expected):
        ends = result.unflatten(0, (repeats, 7))[[0, repeats // 2, -2, -1]]
        assert torch.equal(ends, expected.expand_as(ends))

    result, of_x, of_scale = Case(x.shape, scale.shape).result_and_gradients([x, scale], x)
    assert_repeats(result, period * scale)
    assert_repeats(of_x, period * scale)
    assert_same_bits(of_scale, (period.double().square().sum(0) * repeats).bfloat16())
    del result, of_x

    sums = ops.broadcast_reduce(x, scale.float(), "mul", "sum", 0)
    assert torch.equal(sums, (period * scale).float().sum(0) * repeats)
    rows = Case(x.shape, scale.shape, (1,), "sum")
    assert_repeats(rows.run(x, scale), rows.run(period, scale))

    tiles = Case((len(x), 1, width), (20, width), (2,), "sum", wanted=("lhs",))
    points = scale.expand(20, width).tril(2000)
    results, expected = (tiles.result_and_gradients([y[:, None], points]) for y in (x, period))
    for pair in zip(results, expected, strict=True):
        assert_repeats(*pair)

    x[-1, -1] = 5
    assert ops.broadcast_reduce(x.view(-1), scale[0], "add", "argmax", 0).item() == x.numel() - 1
