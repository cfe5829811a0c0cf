"""What a call allocates."""

import pytest
import torch
from support.layouts import contiguous, transposed
from support.memory import peak_cuda_bytes
from support.sort import (
    IN_PLACE,
    KEY_OF_EACH_SIZE,
    OPERATORS,
    Case,
    assert_each,
    rows_and_columns,
    varied,
)

pytestmark = pytest.mark.cuda


def workspace_of(case, operands):
    results = []
    peak = peak_cuda_bytes(lambda: results.extend(case.run(*operands)))
    return peak - (0 if case.op in IN_PLACE else sum(x.nbytes for x in results))


def test_slices_of_32_kb_need_no_workspace():
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("the promise is for an H100's shared memory")

    def test(case):
        assert workspace_of(case, case.operands("cuda")) == 0

    cases = [Case((4096, 5000))]
    for dtype in KEY_OF_EACH_SIZE:
        longest = rows_and_columns(32768 // dtype.itemsize, 5)
        cases += varied(longest, dtype=[dtype], op=OPERATORS, layout=[contiguous, transposed])
    assert_each(cases, test)


def test_longer_slices_need_one_copy_and_two_index_arrays():
    def test(case):
        operands = case.operands("cuda")
        bound = sum(x.nbytes for x in operands) + 2 * 4 * operands[0].numel() + 16e6
        assert workspace_of(case, operands) <= bound

    cases = [*rows_and_columns(100_000, 200), Case((40_000_000,))]
    assert_each(varied(cases, op=OPERATORS, dtype=[torch.float16, torch.int64]), test)
