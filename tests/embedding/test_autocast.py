"""What autocast does to these operators."""

import pytest
import torch
from support.compare import HALF_DTYPES, assert_same_bits
from support.embedding import (
    OPERATORS,
    SMALL,
    cloned,
    run,
)


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_autocast_casts_nothing_as_with_f_embedding(device, op, dtype):
    arguments = SMALL.arguments(op, device)
    expected = run(op, cloned(arguments))
    with torch.autocast(device, dtype):
        assert_same_bits(run(op, arguments), expected)
