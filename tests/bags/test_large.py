"""Offsets and counts that do not fit in 32 bits."""

import pytest
import torch
from support.bags import bags_of, every_call, make_arguments, run
from support.compare import assert_same_bits
from support.embedding import cloned, cyclic, small_integers
from support.memory import require_memory

ops = torch.ops.gpuops


@every_call
def test_rows_far_apart(device, op, mode):
    require_memory(device, 16)
    bags = bags_of([2, 1, 3], 3, device, cyclic)
    arguments = make_arguments(op, bags, 3, 3, torch.float16, mode, values=small_integers)
    expected = run(op, cloned(arguments))
    for name in {"weight", "table", "grad"}.intersection(arguments):
        far = torch.empty_strided((3, 3), (2**30, 1), dtype=torch.float16, device=device)
        assert_same_bits(run(op, cloned(arguments) | {name: far.copy_(arguments[name])}), expected)
        del far


@pytest.mark.cuda
@pytest.mark.large
@pytest.mark.parametrize("mode", ["sum", "max"])
def test_table_and_result_with_more_than_2_31_elements(mode):
    require_memory("cuda", 60)
    rows, width = 2**19 + 1000, 4096
    values = torch.randint(1, 8, [rows], device="cuda").half()
    weight = values[:, None].expand(rows, width).contiguous().requires_grad_()
    first = torch.arange(rows, device="cuda")
    ids = torch.stack([first, first.flip(0)], 1)
    result = ops.embedding_bag(weight, ids, mode=mode)
    result.backward(weight.detach())

    others = values.flip(0)
    pooled = gradient = values + others
    if mode == "max":
        pooled = values.maximum(others)
        gradient = values * (values >= others) + others * (values > others)
    for matrix, expected in [(result.detach(), pooled), (weight.grad, gradient)]:
        assert_same_bits(matrix.amin(1), expected)
        assert_same_bits(matrix.amax(1), expected)


@pytest.mark.cuda
@pytest.mark.large
def test_more_than_2_31_ids():
    require_memory("cuda", 16)
    ids = torch.zeros(2**31 + 300, dtype=torch.int32, device="cuda")
    ids[2**31 - 100 :] = 1
    offsets = torch.tensor([0, 2**31 + 5, 2**31 + 10], device="cuda")
    weight = torch.tensor([[0.0], [1.0]], device="cuda")
    assert ops.embedding_bag(weight, ids, offsets, "sum").tolist() == [[105], [5], [290]]
