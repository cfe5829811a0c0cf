"""One either side of every size at which a CUDA plan changes."""

import itertools

import pytest
import torch
from support.aggregates import (
    AXPY,
    DOT,
    MAX_RUN_DEPTH,
    MM,
    PAIR_TILE_BYTES,
    PARTIALS_PER_STEP,
    SMALLEST_FOR_CUBLAS,
    TILE_DEPTH,
    TILE_WIDTH,
    Batch,
    Item,
    assert_same_items,
    check,
    in_every_layout,
    integers,
    items_of,
)
from support.cases import naming
from support.compare import FLOAT_DTYPES
from support.layouts import contiguous, misaligned, strided, transposed

pytestmark = pytest.mark.cuda

every_dtype = pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)


def around(*sizes):
    return [size + change for size in sizes for change in (-1, 0, 1)]


# For each kernel: an item that reaches it, and how many fit its small and its large launch. The
# arguments of a launch have 2,000 or 32,000 bytes.
CAPACITIES = {
    "flat dots": (DOT, Item((5,)), 45, 727),
    "strided dots": (DOT, Item((2, 3), torch.float32, contiguous, transposed), 6, 101),
    "dots' partials": (DOT, Item((PAIR_TILE_BYTES // 4 + 1,)), 71, 1142),
    "flat axpys": (AXPY, Item((5,)), 55, 888),
    "strided axpys": (AXPY, Item((2, 3), torch.float32, contiguous, transposed), 6, 103),
    "products": (MM, Item((2, 3, 2)), 21, 347),
    "products' partials": (MM, Item((2, MAX_RUN_DEPTH + 1, 2)), 55, 888),
}


@pytest.mark.parametrize("kernel", CAPACITIES)
def test_items_a_launch(kernel):
    op, item, small, large = CAPACITIES[kernel]
    batch = Batch(op, [item] * (large + small + 2), "cuda", integers)
    results = batch.run_only(range(len(batch.items)))
    batch.assert_right(results)
    for count in around(small, large, large + small):
        with naming(f"{count} items"):
            assert_same_items(batch.run_only(range(count)), results[:count])


@pytest.mark.sanitize
@pytest.mark.parametrize("kernel", CAPACITIES)
def test_smallest_large_launch(kernel):
    op, item, small, _ = CAPACITIES[kernel]
    check(op, [item] * (small + 1), "cuda", integers)


@pytest.mark.parametrize("op", [DOT, AXPY])
@every_dtype
def test_vectors_and_tiles_of_pairs(op, dtype):
    vector, tile = 16 // dtype.itemsize, PAIR_TILE_BYTES // dtype.itemsize
    sizes = around(vector, 32 * vector, tile // 4, tile - vector, tile, tile + vector, 2 * tile)
    layouts = [*itertools.product([contiguous, misaligned], repeat=2), (strided, contiguous)]
    items = [Item((size,), dtype, *pair) for size in sizes for pair in layouts]
    check(op, items, "cuda", integers)


@every_dtype
def test_steps_over_a_dots_partials(dtype):
    tile = PAIR_TILE_BYTES // dtype.itemsize
    counts = [32, 256, PARTIALS_PER_STEP, 2 * PARTIALS_PER_STEP]
    sizes = [count * tile + extra for count in counts for extra in (0, 1)]
    check(DOT, items_of([(size,) for size in sizes], dtype), "cuda", integers)


@every_dtype
def test_tiles_and_splits_of_products(dtype):
    widths = [1, *around(16, TILE_WIDTH, 2 * TILE_WIDTH)]
    depths = [1, *around(16, TILE_DEPTH, 2 * TILE_DEPTH, MAX_RUN_DEPTH, 2 * MAX_RUN_DEPTH)]
    shapes = [shape for width in widths for shape in [(width, 5, 67), (67, 5, width)]]
    shapes += [(67, depth, 70) for depth in depths]
    shapes += [(1, MAX_RUN_DEPTH + 1, cells) for cells in around(256)]
    shapes += [(3, splits * MAX_RUN_DEPTH, 2) for splits in around(16)]
    items = items_of(shapes, dtype) + items_of(shapes, dtype, transposed, transposed)
    check(MM, items, "cuda", integers)


@every_dtype
def test_products_that_go_to_cublas(dtype):
    rows, depth, columns = SMALLEST_FOR_CUBLAS
    shapes = [(rows, each, columns) for each in around(depth)]
    shapes += [(1, 4200, 127 * TILE_WIDTH + extra) for extra in (0, 1)]
    shapes += [(rows, 0, columns), (2, 3, 4)]
    check(MM, items_of(shapes, dtype), "cuda")
    check(MM, in_every_layout(MM, SMALLEST_FOR_CUBLAS, dtype), "cuda", integers)


@pytest.mark.parametrize("dtype", FLOAT_DTYPES[:2], ids=str)
def test_deep_half_products_in_cublas_round_once(dtype):
    """cuBLAS may split a deep, narrow product, and must not round the parts."""
    check(MM, items_of([(2, 16384, 128 * TILE_WIDTH), (512, 16384, 1024)], dtype), "cuda", integers)
