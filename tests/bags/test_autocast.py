"""What autocast does to these operators."""

import torch
import torch.nn.functional as F
from support.bags import (
    POOL,
    run,
    small_arguments,
)
from support.compare import assert_same_bits


def test_autocast_leaves_bags_alone_as_pytorch_does(device):
    arguments = small_arguments(POOL, "mean", device)
    expected = run(POOL, arguments)
    with torch.autocast(device, torch.bfloat16):
        theirs = F.embedding_bag(arguments["indices"], arguments["weight"], arguments["offsets"])
        assert_same_bits(run(POOL, arguments), expected)
    assert theirs.dtype == expected.dtype
