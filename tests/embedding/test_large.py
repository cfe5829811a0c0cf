"""Offsets and counts that do not fit in 32 bits.

Where the float64 reference would not fit in memory, the test knows its answer.
"""

import pytest
import torch
from support.compare import assert_same_bits
from support.embedding import (
    OPERATORS,
    Problem,
    check_operators,
    cloned,
    cyclic,
    run,
    small_integers,
    uniform,
    zipf,
)
from support.memory import require_memory

ops = torch.ops.gpuops


def assert_rows_are(matrix, values):
    __tracebackhide__ = True
    assert_same_bits(matrix.amin(1), values.to(matrix.dtype))
    assert_same_bits(matrix.amax(1), values.to(matrix.dtype))


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.parametrize("strides", [(2**30, 1), (1, 2**30)], ids=["rows", "columns"])
def test_elements_far_apart(device, op, strides):
    require_memory(device, 16)
    arguments = Problem(3, 3, 3).arguments(op, device, torch.float16, cyclic, values=small_integers)
    expected = run(op, cloned(arguments))
    for name in {"weight", "table", "grad"}.intersection(arguments):
        far = torch.empty_strided((3, 3), strides, dtype=torch.float16, device=device)
        assert_same_bits(run(op, cloned(arguments) | {name: far.copy_(arguments[name])}), expected)
        del far


def test_gradient_with_more_than_2_31_elements(device):
    require_memory(device, 16)
    rows, width = 2**21 + 2, 1024
    ids = torch.tensor([rows - 1, 0, rows - 1], device=device)
    grad = torch.ones(3, width, dtype=torch.float16, device=device)
    result = ops.embedding_backward(grad, ids, rows)
    assert_rows_are(result[[0, 1, -3, -2, -1]], torch.tensor([1, 0, 0, 0, 2], device=device))


@pytest.mark.cuda
@pytest.mark.large
def test_each_row_is_its_count():
    require_memory("cuda", 24)
    rows, count, width = 1_000_000, 600_000, 4096
    ids = uniform(rows, count, "cuda")
    grad = torch.ones(count, width, dtype=torch.bfloat16, device="cuda")
    assert_rows_are(ops.embedding_backward(grad, ids, rows), ids.bincount(minlength=rows))


@pytest.mark.cuda
@pytest.mark.large
def test_lookup_of_more_than_2_32_single_elements():
    require_memory("cuda", 24)
    width = 4099
    values = torch.arange(625, device="cuda")
    table = values.half()[:, None].expand(-1, width).contiguous()
    ids = uniform(625, 2**32 // width + 9999, "cuda")
    assert_rows_are(ops.embedding(table, ids), ids)


@pytest.mark.cuda
@pytest.mark.large
def test_table_and_gradient_with_more_than_2_32_elements():
    require_memory("cuda", 40)
    rows, width = 1_100_000, 4096
    ids = uniform(rows, rows, "cuda").int()
    values = torch.randint(1, 8, [rows], device="cuda")
    sums = torch.zeros_like(values).index_add_(0, ids, values)
    grad = values.half()[:, None].expand(rows, width).contiguous()

    table = ops.embedding_backward(grad, ids, rows)
    assert_rows_are(table, sums)
    ops.embedding_accumulate_(table, grad, ids)
    assert_rows_are(table, 2 * sums)
    ops.embedding_accumulate_sorted_(table, grad, *ids.sort())
    assert_rows_are(table, 3 * sums)
    assert_rows_are(ops.embedding(table, ids), 3 * sums[ids])


@pytest.mark.cuda
@pytest.mark.large
@pytest.mark.parametrize("count", [1000, 100_000, 10_000_000])
def test_as_many_rows_as_the_limit_allows(count):
    require_memory("cuda", 40)
    rows = 4_000_000_000
    ids = zipf(rows, count, "cuda")
    ids[:2] = torch.tensor([rows - 1, 0])
    check_operators(ids, rows, 1, torch.float16)


@pytest.mark.cuda
@pytest.mark.large
@pytest.mark.parametrize("rows", [8, 2**20])
def test_more_than_2_31_ids(rows):
    require_memory("cuda", 70)
    blocks, block = 2049, 2**20  # the last block starts at position 2^31
    ids = cyclic(rows, block, "cuda").int().expand(blocks, block).contiguous()

    weight = torch.randn(rows, 1, dtype=torch.float16, device="cuda")
    assert_rows_are(ops.embedding(weight, ids).view(blocks, block).T, weight[ids[0], 0])

    grad = torch.ones(blocks, block, 1, dtype=torch.float16, device="cuda")
    grad[-1] = 2048
    table = ops.embedding_backward(grad, ids, rows, dtype=torch.float32)
    expected = torch.full_like(table, 4096 * block // rows)
    torch.testing.assert_close(table, expected, rtol=1e-5, atol=0)

    # Now each row's ids are together, and the last rows own the block of larger gradients.
    ids.view(rows, -1).copy_(torch.arange(rows, dtype=torch.int32, device="cuda")[:, None])
    ops.embedding_accumulate_sorted_(table.zero_(), grad.view(-1, 1), ids.view(-1))
    expected = blocks * block // rows + 2047 * ids[-1].bincount(minlength=rows)
    torch.testing.assert_close(table[:, 0], expected.float(), rtol=1e-5, atol=0)


@pytest.mark.cuda
@pytest.mark.large
def test_sparse_gradient_of_more_than_2_31_ids():
    require_memory("cuda", 70)
    count = 2**31 + 3
    weight = torch.zeros(4, 1, dtype=torch.float16, device="cuda", requires_grad=True)
    weight.grad_dtype = torch.float32
    ids = torch.tensor([[0], [3]], dtype=torch.int32, device="cuda").expand(2, (count + 1) // 2)
    rows = torch.ops.gpuops.embedding(weight, ids, sparse=True)
    rows.backward(rows.new_ones(1).expand_as(rows))
    assert weight.grad._indices().tolist() == [[0, 3]]
    assert weight.grad._values().flatten().tolist() == pytest.approx([ids.shape[1]] * 2, rel=1e-6)
