"""One either side of each size at which the CUDA plan changes, for each width of element."""

import pytest
import torch
from support.layouts import contiguous, misaligned, strided, transposed, trimmed
from support.reduce import INTEGER_DTYPES
from support.reduce_cases import Case, around, check_each, lengths_up_to, varied

pytestmark = pytest.mark.cuda

every_width = pytest.mark.parametrize(
    "dtype", [torch.int8, torch.bfloat16, torch.float32, torch.float64], ids=str
)
# An exact sum shows any lost element, and an index any misplaced one.
PROBES = ("sum", "max.dim")


def powers_of_two(first, last):
    return [2**exponent for exponent in range(first, last + 1)]


def sweep(cases, dtype, operators=PROBES):
    __tracebackhide__ = True
    check_each(varied(cases, op=operators, dtype=[dtype]), "cuda")


@every_width
@pytest.mark.parametrize("layout", [contiguous, misaligned, trimmed])
def test_row_lengths(layout, dtype):
    lengths = lengths_up_to(2**17)
    sweep([Case((max(3, 9000 // n) | 1, n), (1,), layout) for n in lengths], dtype)


@every_width
@pytest.mark.parametrize("width", [3, 48, 131])
def test_column_lengths(width, dtype):
    sweep([Case((length, width), (0,)) for length in lengths_up_to(2**14)], dtype)


@every_width
def test_narrow_rows_that_come_through_shared_memory(dtype):
    widths = {2, 3, 5, *around(32 // dtype.itemsize)}
    cases = [Case((length, width), (0,)) for width in widths for length in (9001, 1_500_007)]
    sweep([*cases, Case((9001, 3), (0,), misaligned), Case((90_001, 3), (0,), splits=2)], dtype)


@pytest.mark.parametrize("op", ["prod", "amin", "logsumexp"])
@pytest.mark.parametrize("layout", [contiguous, transposed])
def test_each_reducer_pads_every_length(op, layout):
    cases = [Case((24, length), (1,), layout) for length in lengths_up_to(2**14)]
    sweep(cases, torch.float16, [op])


@every_width
def test_column_widths(dtype):
    widths = [*range(2, 18), *around(*powers_of_two(5, 12)), 48, 272, 4112]
    sweep([Case((2, 37, width), (1,)) for width in widths], dtype)


@pytest.mark.parametrize("dtype", [*INTEGER_DTYPES, torch.bool], ids=str)
def test_integers_compare_in_their_own_width(dtype):
    cases = [Case((9, length), (1,)) for length in (64, *around(128, 4096))]
    cases += [Case((length, width), (0,)) for length in (37, 5001) for width in (8, 131, 256)]
    cases = varied(cases, layout=[contiguous, misaligned])
    sweep(cases, dtype, ["sum", "prod", "amax", "amin", "max.dim", "min.dim"])
    sweep(varied(cases, map=["abs", "square"]), dtype, ["sum", "amax", "amin"])


@every_width
def test_rows_at_every_place_in_a_cache_line(dtype):
    piece = 128 // dtype.itemsize
    cases = [Case((piece + 1, pieces * piece + 1), (1,)) for pieces in (15, 16, 31, 32, 64, 700)]
    sweep(cases, dtype)


@pytest.mark.parametrize("length", [1, 3, 4, 5, 24, 64, 100])
def test_output_counts(length):
    counts = [1, *around(8, 32, 256, 1024, 2048, 8192), 300_001]
    cases = [Case((count, length), (1,)) for count in counts]
    sweep(cases + [Case((length, count), (0,)) for count in counts], torch.bfloat16)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_long_outputs_as_they_come_to_fill_the_gpu(dtype):
    counts = [1, 2, 30, 131, 133, 265, 529, 1057, 2200]
    cases = [Case((count, 17_001), (1,)) for count in counts]
    sweep(cases + [Case((2001, 8 * count), (0,)) for count in counts], dtype)


@every_width
def test_inner_runs_under_outer_dims(dtype):
    piece = 128 // dtype.itemsize
    runs = [2, 3, 7, *around(piece // 2, piece, 2 * piece), 5 * piece, 1000, 300 * piece + 1]
    cases = [
        Case((outer, kept, run), (0, 2))
        for run in runs
        for outer, kept in [(2, 3), (7, 16), (33, 2), (64, 8), (257, 5), (1030, 2)]
        if outer * run < 2**21
    ]
    sweep(cases, dtype, ["sum", "amax"])


@every_width
def test_whole_tensors_that_are_not_contiguous(dtype):
    piece = 128 // dtype.itemsize
    widths = [3, *around(piece, 256), 512, 768, 4095]
    cases = [Case((height, width), (0, 1)) for height in (2, 65, 256) for width in widths]
    sweep(varied(cases, layout=[trimmed, transposed]), dtype, ["sum", "argmax"])


@every_width
def test_rows_with_gaps_between_their_elements(dtype):
    lengths = [5, *around(*powers_of_two(4, 8)), 5000, 70_001]
    sweep([Case((7, length), (1,), strided) for length in lengths], dtype)


@pytest.mark.parametrize(
    "case",
    [
        Case((2**25 + 5,), (0,)),
        Case((3, 2**21 - 1), (1,)),
        Case((2**20 + 1, 4), (0,)),
        Case((5000, 3, 200), (0, 2)),
        Case((40_000, 8, 5), (0, 2)),
        Case((300, 2, 300, 16), (0, 2)),
    ],
    ids=lambda case: str(case.shape),
)
def test_splits_and_so_the_second_stages_width(case):
    sweep(case.varied(splits=[*around(2, 32, 1024), 7, 100, 256, 10**6]), torch.float32, ["sum"])


@pytest.mark.parametrize("dtype", [torch.int8, torch.float32], ids=str)
def test_whole_tensor_sizes(dtype):
    sizes = around(*powers_of_two(11, 22))
    sweep([Case((size,), (0,)) for size in sizes], dtype, [*PROBES, "logsumexp"])


@pytest.mark.parametrize("rank", [15, 16, 17, 18, 19])
def test_as_many_alternating_dims_as_the_kernels_index(rank):
    cases = [Case((2,) * rank, tuple(range(first, rank, 2))) for first in (0, 1)]
    sweep(varied(cases, layout=[contiguous, transposed]), torch.float32, ["sum", "amin"])
