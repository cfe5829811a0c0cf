"""Offsets that do not fit in 32 bits."""

import pytest
import torch
from support.memory import require_memory
from support.sort import MIN_RADIX_LENGTH, any_bits, ops

pytestmark = [pytest.mark.cuda, pytest.mark.large]


def test_every_strategy_past_2_to_the_31_elements():
    """The slices repeat with a period that does not divide 2^31."""
    require_memory("cuda", 50)
    cases = [(100, 1), (100, 0), (70_001, 1), (5 * MIN_RADIX_LENGTH[1] + 4, 1)]
    wide_keys = (20_001, 1, torch.int32)
    for length, dim, dtype in [*((*case, torch.int8) for case in cases), wide_keys]:
        period = any_bits([7, length], dtype, "cuda")
        expected_keys, order = period.sort(stable=True)
        repeats = 2**31 // period.numel() + 2
        rows = period.repeat(repeats, 1)
        keys = rows if dim == 1 else rows.T.contiguous()
        del rows

        def assert_repeats(result, expected, dim=dim, repeats=repeats):
            ends = result.movedim(dim, 1).unflatten(0, (repeats, 7))[[0, repeats // 2, -2, -1]]
            assert torch.equal(ends, expected.expand_as(ends)), f"{list(result.shape)}, dim {dim}"

        values, indices = ops.sort(keys, dim, index_dtype=torch.int32)
        assert_repeats(values, expected_keys)
        assert_repeats(indices, order.int())
        del indices
        ops.sort_by_key_(keys, torch.bitwise_not(keys, out=values), dim)
        assert_repeats(keys, expected_keys)
        assert_repeats(values, ~expected_keys)
        del keys, values
        torch.cuda.empty_cache()
