"""Each sort gives the stable order, at one either side of every threshold in its plan."""

import pytest
import torch
from support.scatter import DRAWS, counts_of, uniform

# name: (size, indices), and which of the two the threshold is in.
SIZE, COUNT = range(2)
THRESHOLDS = {
    "rank sort": lambda sms: ((1000, 8192), COUNT),
    "a tile": lambda sms: ((3000, 5 * 2048), COUNT),
    "one radix pass": lambda sms: ((1024, 3 * 8192), SIZE),
    "a bucket for each SM": lambda sms: ((16 * sms, 20_000), SIZE),
    "low bits": lambda sms: ((2**18, 20_000), SIZE),
    "bits of the bucket sort": lambda sms: ((2**20, 50_000), SIZE),
    "one wave of tiles": lambda sms: ((70_000, sms * 8192), COUNT),
    "tiles of the bucket sort": lambda sms: ((2**19, 1024 * 8192), COUNT),
    "bits of a position": lambda sms: ((2**20, 2**22), COUNT),
    "grid radix sort": lambda sms: ((2**21, sms * 32_768), COUNT),
}


def check_groups(target, size):
    source = uniform(77, len(target), target.device)
    groups = torch.ops.gpuops._group_edges(source, target, 77, size).long()
    entries, offsets, neighbours = groups.split([2 * len(target), size + 1, len(target)])
    rows, positions = target.sort(stable=True)
    assert torch.equal(entries, torch.stack([positions, rows], 1).flatten())
    assert offsets[0] == 0
    assert torch.equal(offsets[1:], counts_of(target, size).cumsum(0))
    assert torch.equal(neighbours, source[positions])


@pytest.mark.parametrize("draw", DRAWS)
def test_small_and_large(device, draw):
    for size, count in [(1, 1), (5, 0), (9, 33), (3000, 40_000)]:
        check_groups(draw(size, count, device), size)


@pytest.mark.cuda
@pytest.mark.parametrize("step", [-1, 0, 1])
@pytest.mark.parametrize("name", THRESHOLDS)
def test_threshold(name, step):
    sizes, axis = THRESHOLDS[name](torch.cuda.get_device_properties().multi_processor_count)
    size, count = (each + step * (i == axis) for i, each in enumerate(sizes))
    for draw in DRAWS:
        with torch.device("cuda"):
            check_groups(draw(size, count, "cuda"), size)


@pytest.mark.cuda
@pytest.mark.parametrize("count", [8191, 8192, 8193, 3 * 8192, 3 * 8192 + 1])
def test_chunks_of_one_bucket(count):
    check_groups(torch.cat([uniform(3, count, "cuda"), 2000 + uniform(50, 9000, "cuda")]), 3000)


@pytest.mark.cuda
@pytest.mark.parametrize("size", [1000, 3000, 2**21])
def test_tiles_that_are_sorted_only_in_themselves(size):
    check_groups(uniform(size, 5 * 2048, "cuda").view(5, -1).sort().values.flatten(), size)


@pytest.mark.cuda
@pytest.mark.sanitize
@pytest.mark.parametrize("size", [3, 3000, 2**20 + 1])
def test_under_the_sanitizer(size):
    for draw in DRAWS:
        check_groups(draw(size, 20_000, "cuda"), size)
