"""One either side of every threshold in csrc/kernels/segments/tuning.h, and of the CPU's."""

import pytest
import torch
from support.embedding import LOOKUP, check, check_operators, equal, make_arguments, uniform, zipf

# name: (rows, ids, width), and which of the three the threshold is in.
ROWS, IDS, WIDTH = range(3)
THRESHOLDS = {
    "smallest tile": ((1000, 64, 256), IDS),
    "cpu chunk": ((1000, 128, 8), IDS),
    "cpu second level": ((1000, 128 * 64, 3), IDS),
    "cpu columns": ((100, 300, 1024), WIDTH),
    "cpu sort task": ((1000, 2**14, 2), IDS),
    "cpu digit": ((2**11, 5000, 2), ROWS),
    "lanes of a team, scalar": ((1000, 20_000, 32), WIDTH),
    "a row a block of a small lookup": ((1000, 500, 256), WIDTH),
    "small blocks of shared rows": ((1000, 1024, 8), IDS),
    "shared rows": ((1000, 4096, 8), IDS),
    "shared rows or private tables": ((3, 1024, 8), IDS),
    "columns of shared rows": ((30, 100, 2048), WIDTH),
    "rank sort": ((1000, 8192, 8), IDS),
    "rank sort or bucket sort": ((5000, 4096, 8), IDS),
    "one radix pass": ((2**10, 9000, 4), ROWS),
    "bucket sort": ((2**20, 9000, 1), ROWS),
    "private rows": ((64, 10_000, 8), ROWS),
    "private ids a row": ((20, 1280, 8), IDS),
    "private cells": ((50, 10_000, 315), WIDTH),
}

# These depend on the number of SMs, or take too much memory for a CPU test.
CUDA_THRESHOLDS = {
    "small lookup": lambda sms: ((1000, sms * 8 * 2, 1024), IDS),
    "a row a block of a lookup, scalar": lambda sms: ((1000, sms * 2, 2048), WIDTH),
    "an id a thread of a lookup": lambda sms: ((1000, sms * 512, 8), WIDTH),
    "blocks of shared rows": lambda sms: ((1000, sms * 8, 4096), IDS),
    "passes of shared rows": lambda sms: ((1000, 3000, 512), WIDTH),
    "small batch": lambda sms: ((1000, sms * 3 // 2 * 64, 128), IDS),
    "one item a thread": lambda sms: ((1000, sms * 1024, 2), IDS),
    "one tile a block": lambda sms: ((1000, sms * 8192, 2), IDS),
    "grid radix sort": lambda sms: ((1000, sms * 32_768, 1), IDS),
    "one wave of longest chunks": lambda sms: ((5000, sms * 3 * 1024, 8), IDS),
    "one level of partials": lambda sms: ((5000, 512 * 1024, 8), IDS),
    "one level after private tables": lambda sms: ((2, 1024 * 128 * 8, 29), IDS),
    "zeros beside the sort": lambda sms: ((100_000, sms * 512, 512), IDS),
    "zeros that one sort hides": lambda sms: ((10_240, 4000, 2048), ROWS),
    "rows an id for selective zeros": lambda sms: ((40_000, 10_000, 2048), ROWS),
    "row bytes for selective zeros": lambda sms: ((200_000, 100_000, 128), WIDTH),
}

either_side = pytest.mark.parametrize("step", [-1, 0, 1])


def check_beside(threshold, step, device):
    sizes, axis = threshold
    rows, count, width = (size + step * (i == axis) for i, size in enumerate(sizes))
    check_operators(uniform(rows, count, device), rows, width, torch.bfloat16)
    check_operators(equal(rows, count, device), rows, width, torch.float32)
    ids = zipf(rows, count, device)
    check_operators(
        ids, rows, width, torch.float16, padding_idx=ids[0].item(), scale_grad_by_freq=True
    )


@either_side
@pytest.mark.parametrize("name", THRESHOLDS)
def test_threshold(device, name, step):
    check_beside(THRESHOLDS[name], step, device)


@pytest.mark.cuda
@either_side
@pytest.mark.parametrize("name", CUDA_THRESHOLDS)
def test_cuda_threshold(name, step):
    sms = torch.cuda.get_device_properties().multi_processor_count
    check_beside(CUDA_THRESHOLDS[name](sms), step, "cuda")


@pytest.mark.cuda
@pytest.mark.sanitize
@pytest.mark.parametrize("vector", [1, 2, 4, 8])
def test_rows_in_a_stretch_of_a_large_lookup(vector):
    """An odd number of words a row keeps each word at `vector` elements."""
    stretch = 1024 if vector == 8 else 2048
    for words in (1, 3, 7, 9, stretch - 1, stretch + 1):
        ids = uniform(50, 300_001 // words, "cuda")
        check(LOOKUP, make_arguments(LOOKUP, ids, 50, words * vector, torch.bfloat16))


@pytest.mark.cuda
@pytest.mark.sanitize
@pytest.mark.parametrize("count", [1, 257, 300_001])
def test_a_shard_of_one_word_rows_skips_other_ids(count):
    ids = uniform(60, count, "cuda") - 2
    check(LOOKUP, make_arguments(LOOKUP, ids, 50, 1, torch.float32, row_offset=3))
