"""One either side of the thresholds in the tuning.h of bags and of segments."""

import pytest
import torch
from support.bags import bags_of, check_operators
from support.compare import FLOAT_DTYPES
from support.embedding import equal, uniform

CHUNK, FAN_IN, SEARCHING_LANES = 64, 128, 32_768
either_side = pytest.mark.parametrize("step", [-1, 0, 1])


@either_side
@pytest.mark.parametrize("length", [8, CHUNK, 2 * CHUNK, 3 * CHUNK])
def test_bag_length(device, length, step):
    length += step
    # Long bags begin at, after and before a multiple of the chunk.
    check_operators(bags_of([length, 0, length, 62, length, length], 50, device), 50, 4)
    check_operators(bags_of([length], 50, device), 50, 4, torch.bfloat16, padding_idx=3)
    check_operators({"indices": uniform(50, 3 * length, device).view(3, -1)}, 50, 4)


@either_side
@pytest.mark.parametrize("groups", [1, 2, 3])
def test_chunks_that_one_merge_takes(device, groups, step):
    check_operators(bags_of([1, groups * CHUNK * FAN_IN + step], 999, device), 999, 1)


def test_giant_bag_among_small_and_empty_ones(device):
    lengths = [0, 0, 5, *[1, 0, 70] * 20, 40_000, *[0] * 1500, 130, 2, 0]
    check_operators(bags_of(lengths, 3000, device, left_over=200), 3000, 2, padding_idx=7)


@pytest.mark.cuda
@either_side
@pytest.mark.parametrize("lanes", [8, 32])
def test_windows_that_are_all_searched(lanes, step):
    others = [5, 0, 300, 0, 0]
    lengths = [SEARCHING_LANES // lanes * CHUNK + step - sum(others), *others]
    check_operators(bags_of(lengths, 999, "cuda"), 999, 2 * lanes)


@either_side
def test_ids_and_bags_that_one_block_lists(device, step):
    check_operators(bags_of([1] * (1024 + step), 50, device), 50, 2)
    check_operators(bags_of([0] * (1023 + step) + [3], 50, device), 50, 2)


@pytest.mark.parametrize("width", [1, 2, 3, 4, 6, 8, 12, 31, 33, 248, 256, 264, 1023, 1025])
def test_vector_width_and_column_tiles(device, width):
    for dtype in FLOAT_DTYPES if device == "cuda" else [torch.bfloat16]:
        check_operators(bags_of([3, 0, 130, 9], 20, device), 20, width, dtype)


@pytest.mark.cuda
@pytest.mark.parametrize("width", [12, 64, 264])
def test_calls_large_enough_for_the_widest_vectors(width):
    sms = torch.cuda.get_device_properties().multi_processor_count
    lengths = [3, 0, 130, 9] + [1, 2, 0] * (sms * 600 // width)
    for dtype in FLOAT_DTYPES:
        check_operators(bags_of(lengths, 500, "cuda"), 500, width, dtype)


# name: (rows, ids), given the number of SMs, and which of the two the threshold is in.
ROWS, IDS = range(2)
SORTS = {
    "smallest tile": lambda sms: ((1000, 64), IDS),
    "rank sort": lambda sms: ((1000, 8192), IDS),
    "rank sort or bucket sort": lambda sms: ((5000, 4096), IDS),
    "one radix pass": lambda sms: ((2**10, 9000), ROWS),
    "bucket sort": lambda sms: ((2**20, 9000), ROWS),
    "private rows, which bags do not use": lambda sms: ((64, 10_000), ROWS),
    "one item a thread": lambda sms: ((5000, sms * 1024), IDS),
    "one level of partials": lambda sms: ((5000, 512 * 1024), IDS),
    "grid radix sort": lambda sms: ((1000, sms * 32_768), IDS),
}


@pytest.mark.cuda
@either_side
@pytest.mark.parametrize("name", SORTS)
def test_sort(name, step):
    sizes, axis = SORTS[name](torch.cuda.get_device_properties().multi_processor_count)
    rows, count = (size + step * (i == axis) for i, size in enumerate(sizes))
    lengths = torch.full([count // 20 + 1], 20)
    lengths[-1] = count % 20
    check_operators(bags_of(lengths, rows, "cuda", uniform), rows, 2, torch.float64)
    # Here the ids that are left over are the only ones that need the sort's last key.
    lengths[0] -= 5
    bags = bags_of(lengths, rows, "cuda", left_over=5)
    check_operators(bags, rows, 8, torch.float16, scale_grad_by_freq=True)


@pytest.mark.cuda
def test_gradient_whose_hit_rows_are_not_zeroed():
    bags = bags_of([30] * 3000, 100_000, "cuda", uniform, left_over=9)
    check_operators(bags, 100_000, 128, torch.bfloat16, padding_idx=5)


def test_one_row_takes_every_id(device):
    check_operators(bags_of([30] * 300, 9, device, equal), 9, 4, torch.float16)


@pytest.mark.cuda
@either_side
def test_third_merge(step):
    check_operators(bags_of([3, 2 * CHUNK * FAN_IN**2 + step, 0], 9999, "cuda", uniform), 9999, 2)
