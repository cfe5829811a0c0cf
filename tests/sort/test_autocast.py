"""What autocast does to these operators."""

import torch
from support.sort import OUT_OF_PLACE, Case, varied


def test_autocast_changes_nothing(device):
    for case in varied([Case((3, 7), value_dtype=torch.float32)], op=OUT_OF_PLACE):
        operands = case.operands(device)
        with torch.autocast(device, torch.bfloat16):
            results = case.run(*operands)
        case.assert_sorted(operands, results)
