"""Every CUDA kernel, and one either side of the thresholds in csrc/kernels/broadcast/tuning.h."""

import itertools

import pytest
from support.broadcast import (
    BROADCAST_PATHS,
    OPS,
    PATHS,
    REDUCERS,
    REDUCTION_PATHS,
    Case,
    affordable,
    check_each,
    columns,
    pairwise,
    product,
    rows,
    varied,
)
from support.compare import FLOAT_DTYPES
from support.layouts import LAYOUTS, contiguous, misaligned, transposed

F16, BF16, F32, F64 = FLOAT_DTYPES
MIXED = [(F16, BF16, F32), (F32, F16, BF16), (BF16, F32, F16), (F32, F64, F32)]


def test_every_path(device):
    check_each(affordable(PATHS.values(), device), device)


@pytest.mark.cuda
@pytest.mark.parametrize("path", REDUCTION_PATHS)
def test_reduction_path_with_every_op_and_reducer(path):
    case = [REDUCTION_PATHS[path]]
    cases = varied(case, op=OPS, reduce=REDUCERS)
    cases += varied(case, reduce=["amax", "amin", "argmax"], op=["sub", "maximum"], ties=[True])
    cases += varied(case, reduce=REDUCERS, dtype=[F64], op=["sub"])
    check_each(cases, "cuda")


@pytest.mark.cuda
@pytest.mark.parametrize("path", BROADCAST_PATHS)
def test_broadcast_path_with_every_op(path):
    case = [BROADCAST_PATHS[path]]
    cases = varied(case, op=OPS, dtype=[BF16, F32, F64, MIXED[0]])
    check_each(cases + varied(case, op=["add", "mul", "div"], wanted=[("lhs",), ("rhs",)]), "cuda")


@pytest.mark.cuda
@pytest.mark.parametrize("path", PATHS)
def test_path_with_every_layout_and_mix_of_dtypes(path):
    case = [PATHS[path]]
    apart = [(contiguous, transposed, misaligned), (misaligned, contiguous, transposed)]
    cases = varied(case, layout=[*LAYOUTS, *apart], dtype=[F16, F32], op=["squared_diff"])
    check_each(cases + varied(case, dtype=[BF16, *MIXED]), "cuda")


@pytest.mark.cuda
@pytest.mark.sanitize
@pytest.mark.parametrize("path", PATHS)
def test_sanitize(path):
    case = PATHS[path]
    reducers = [None] if case.reduce is None else ["sum", "amax", "logsumexp", "argmin"]
    # One dtype takes the kernels that know it, and a mix or float64 the general ones.
    cases = varied([case], reduce=reducers) + varied([case], dtype=[F16, BF16, F64, MIXED[0]])
    if case.reduce is None:  # The plain sweep reads `grad` in place of an operand that it lacks.
        cases += varied([case], op=["add"], wanted=[("rhs",)])
    check_each(cases, "cuda")


def around(*sizes):
    return [size + step for size in sizes for step in (-1, 0, 1)]


REDUCTION_EDGES = {
    "wide or streamed": [pairwise(n, m, 17) for n, m in itertools.product(around(16), repeat=2)],
    "narrow or streamed": [pairwise(n, m, 5) for n in around(128) for m in (1, 2, 16, 17)],
    "tile rows": [pairwise(n, 20, 18) for n in around(32, 64)],
    "tile columns": [pairwise(20, n, 18) for n in around(64, 128)],
    "narrow tile edges": [pairwise(n, m, 3) for n in around(256) for m in around(4)],
    "tile depth": [pairwise(20, 18, n) for n in around(2, 8, 32, 64, 1024)],
    "shallow or wide": [pairwise(n, m, d) for n in (16, 17) for m in around(64) for d in (8, 9)],
    "shallow depths": [pairwise(20, 70, n) for n in range(1, 8)],
    "shallow rows": [pairwise(n, 64, 3) for n in around(32, 256)],
    "shallow columns": [pairwise(20, n, 3) for n in around(96, 128, 256)],
    "narrow gradients": [pairwise(n, 40, d) for n in around(128) for d in (2, 16, 17)],
    "a wave of tiles": [product(n, 16, 200, 16) for n in around(264)],
    "splits of several stages": [pairwise(130, 70, 5000), pairwise(2000, 3, 4000)],
    "gradients of several stages": [product(270, 40, 17, 70), pairwise(3000, 3000, 3)],
    "lanes of a row": [rows(9, n) for n in around(4, 8, 16, 32, 48, 64, 128, 256, 512)],
    "splits of a row": [rows(3, n) for n in [*around(1024, 2048, 4096), 300_001]],
    "rows of many steps": [rows(2200, 7300), rows(17_000, 1500), rows(8500, 4200)],
    "runs of a column": [columns(n, 24) for n in [*around(4, 16, 32, 64), 100_003]],
    "quads of columns": [columns(5, n) for n in around(8, 1024)],
    "columns of many runs": [columns(70, 1_100_000), Case((70_001, 4), (4,), (0,), "sum")],
}
BROADCAST_EDGES = {
    "blocks of a map": [Case((n,), (n,)) for n in around(4, 1024, 4096, 8192)],
    "blocks of a plain map": [Case((4 * n,), (1,)) for n in around(2, 256, 1024, 2048)],
    "past the last quad": [Case((m, 1), (1, n)) for m in (1, 3, 1367) for n in (3, 5, 6, 7)],
    "pairs of rows": [Case((n, m), (n, 1)) for n in (1, 2, 3, *around(8, 16)) for m in (12, 13)],
    "one row dim or two": [Case((3, n, 12), (n, 1)) for n in around(8)],
    "lanes along a row": [Case((7, n), (7, 1)) for n in around(8, 16, 32, 96, 224, 256, 512)],
    "walked rows": [
        Case((9, n), (9, 1))
        for edge in (64, 128, 2048, 4096)
        for n in around(edge - 4, edge, edge + 8)
    ],
    "walked rows that fill the GPU": [
        Case((n, m), (n, 1)) for n, m in [(30_001, 200), (900, 9001)]
    ],
    "runs shorter than a quad": [
        Case((*lhs, n), (*rhs, n))
        for lhs, rhs in [((7,), (1,)), ((5, 7), (5, 1)), ((3, 5, 7), (1, 5, 1))]
        for n in (2, 3, 5)
    ],
    "lanes down columns": [Case((37, n), (n,)) for n in around(4, 8, 32, 160, 256, 512)],
    "teams and splits": [Case((n, m), (m,)) for n in around(4, 8, 16, 64, 2048) for m in (8, 256)],
    "along or down": [Case((n, 3, m), (3, 1)) for m in (16, 300) for n in around(min(m, 256))],
    "long chunks": [Case((40_001, 512), (512,))],
    "many dims": [Case((2, 1) * 6, (1, 2) * 6), Case((3, 1) * 3 + (8,), (1, 2) * 3 + (8,))],
    # One pass would leave partials of the whole broadcast shape.
    "separate passes": [Case((60, 1, 2048), (60, 2048))],
}


@pytest.mark.cuda
@pytest.mark.parametrize("edge", REDUCTION_EDGES)
def test_reduction_thresholds(edge):
    cases = REDUCTION_EDGES[edge]
    cases = varied(cases, reduce=["sum", "amax", "logsumexp", "argmin"], op=["sub"])
    check_each(cases + varied(REDUCTION_EDGES[edge], dtype=[BF16]), "cuda")


@pytest.mark.cuda
@pytest.mark.parametrize("edge", BROADCAST_EDGES)
def test_broadcast_thresholds(edge):
    check_each(varied(BROADCAST_EDGES[edge], dtype=[BF16, F32, MIXED[1]]), "cuda")


@pytest.mark.cuda
def test_gradients_whose_partials_would_not_fit():
    separate = pairwise(300, 200, 128, op="div")
    weighted = Case((2000, 1, 8), (1, 2000, 8), (0, 1), "sum", weight=(2000, 2000, 1))
    frugal = Case((4_000_000, 1), (2, 1, 2))
    check_each([*varied([separate, weighted], reduce=["sum", "logsumexp"]), frugal], "cuda")


def test_more_terms_than_a_cpu_block(device):
    cases = varied([pairwise(130, 70, 130, op="sub")], reduce=["mean", "amin"])
    long = varied([rows(2, 600_000, op="add")], reduce=["sum", "logsumexp", "amax", "argmin"])
    check_each(cases + long, device)
