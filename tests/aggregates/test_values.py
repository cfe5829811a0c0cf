"""multi_dot, multi_axpy_ and multi_mm against float64."""

import pytest
import torch
from support.aggregates import (
    AXPY,
    DOT,
    MAX_RUN_DEPTH,
    MM,
    OPERATORS,
    SMALLEST_FOR_CUBLAS,
    Batch,
    Item,
    assert_same_items,
    check,
    in_every_layout,
    integers,
    items_of,
    mixed_items,
    ops,
)
from support.cases import naming
from support.compare import FLOAT_DTYPES, HALF_DTYPES, assert_rounded_once, summation_slack
from support.layouts import WRITABLE_LAYOUTS, contiguous, strided, transposed
from support.memory import poisoned_memory

every_operator = pytest.mark.parametrize("op", OPERATORS)
every_dtype = pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)


@pytest.mark.sanitize
@every_operator
@every_dtype
def test_mixed_items(device, op, dtype):
    with poisoned_memory(device, 1 << 16):
        check(op, mixed_items(op, dtype), device)


@every_operator
@every_dtype
def test_every_pair_of_layouts(device, op, dtype):
    check(op, in_every_layout(op, (66, 35, 9) if op == MM else (5, 3, 7), dtype), device, integers)


@pytest.mark.cuda
@every_dtype
def test_products_of_equal_terms(dtype):
    """Their rounding errors do not cancel."""

    def alike(shape, dtype, device):
        return torch.randn([], dtype=dtype, device=device).repeat(shape)

    depths = [32, 391, 1400, MAX_RUN_DEPTH, 9000]
    check(MM, items_of([(2, depth, 3) for depth in depths] * 100, dtype), "cuda", alike)


@pytest.mark.parametrize("op", [AXPY, MM])
def test_items_of_differing_dtypes(device, op):
    by_dtype = [mixed_items(op, dtype)[:5] for dtype in FLOAT_DTYPES]
    check(op, [item for items in zip(*by_dtype, strict=True) for item in items], device)


@every_operator
def test_only_empty_items(device, op):
    shapes = [(0, 3, 2), (2, 0, 3), (2, 3, 0), (0, 0, 0)]
    with poisoned_memory(device, 512):
        check(op, items_of(shapes), device)


def test_no_items(device):
    assert ops.multi_mm([], []) == []
    ops.multi_axpy_([], [], torch.ones((), device=device))
    ops.multi_axpy_([], [], torch.ones(0, device=device))
    with pytest.raises(RuntimeError, match="multi_dot"):
        ops.multi_dot([], [])


@pytest.mark.parametrize("op", [DOT, AXPY])
def test_more_dims_than_a_layout_holds(device, op):
    shape = (2,) * 10
    layouts = [(contiguous, transposed), (transposed, contiguous), (transposed, transposed)]
    check(op, [Item(shape, torch.float32, *pair) for pair in layouts], device, integers)


@every_operator
def test_one_huge_item_among_tiny_ones(device, op):
    if op == MM:
        tiny, huge = (2, 3, 4), ((300, 5000, 200) if device == "cuda" else (70, 2100, 70))
    else:
        tiny, huge = (5,), ((3001, 1001) if device == "cuda" else (301, 1001))
    items = items_of([tiny] * 9 + [huge] + [tiny] * 9)
    check(op, [*items, Item(huge, torch.float32, transposed, strided)], device, integers)


def test_every_kind_of_alpha(device):
    for dtype in FLOAT_DTYPES:
        items = [Item((9,), each) for each in FLOAT_DTYPES]
        alphas = torch.randn(len(items), dtype=dtype, device=device)
        for alpha in (alphas[1], strided(alphas), alphas[2].expand_as(alphas)):
            batch = Batch(AXPY, items, device)
            batch.alpha = alpha
            with naming(f"{dtype} alpha with strides {alpha.stride()}"):
                batch.assert_right(batch.run())


def test_x_may_be_the_same_view_as_y(device):
    values = integers((33, 140), torch.float32, device)
    ys = [layout(values) for layout in WRITABLE_LAYOUTS]
    ops.multi_axpy_(ys, [y.view_as(y) for y in ys], torch.tensor(2.0, device=device))
    assert_same_items(ys, [3 * values] * len(ys))


def test_disjoint_slices_of_one_buffer(device):
    cuts = {
        "ranges": lambda x: x.flatten().split(7),
        "rows": lambda x: x.unbind(0),
        "columns": lambda x: x.unbind(1),
        "column ranges": lambda x: x.split(5, 1),
        "interleaved columns": lambda x: [x[:, start::3] for start in range(3)],
        "blocks": lambda x: [block for rows in x.split(4) for block in rows.split(5, 1)],
    }
    for name, cut in cuts.items():
        y, x = (integers((6, 12), torch.float32, device) for _ in range(2))
        expected = y + 2 * x
        ops.multi_axpy_(cut(y), cut(x), torch.tensor(2.0, device=device))
        assert torch.equal(y, expected), name


def test_items_may_share_what_they_read(device):
    x = integers((4, 4), torch.float32, device)
    ys = [torch.zeros_like(x) for _ in range(2)]
    ops.multi_axpy_(ys, [x, x.T], x[0, :2])
    assert_same_items(ys, [x[0, 0] * x, x[0, 1] * x.T])
    assert ops.multi_dot([x, x], [x, x.T]).tolist() == [(x * x).sum(), (x * x.T).sum()]


def test_negated_views(device):
    x = torch.tensor([[1 + 2j]], device=device).conj().imag
    y = torch.ones(1, 1, device=device)
    assert ops.multi_dot([x], [y]).item() == ops.multi_mm([x], [y])[0].item() == -2


@every_operator
def test_infinities_and_nans_stay_in_their_cells(device, op):
    for dtype in FLOAT_DTYPES:
        batch = Batch(op, items_of([(3, 5, 7)] * 4, dtype), device, integers)
        batch.seconds[1].view(-1)[-1] = torch.inf
        batch.seconds[2].view(-1)[0] = torch.nan
        batch.assert_right(batch.run())


@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_half_types_round_once(device, dtype):
    x = torch.zeros(3072, dtype=dtype, device=device)
    x[::32], x[0] = 1, 4096
    ones = torch.ones_like(x)
    assert ops.multi_dot([x], [ones]).item() == 4191
    assert ops.multi_dot([x], [ones], dtype=dtype).item() == 4192
    assert ops.multi_mm([x[None]], [ones[:, None]])[0].item() == 4192

    # Each product overflows float16, and their sum does not.
    x = torch.tensor([512, -512, 1], dtype=dtype, device=device)
    assert ops.multi_dot([x], [x.abs()]).item() == 1
    assert ops.multi_mm([x[None]], [x.abs()[:, None]])[0].item() == 1

    y = torch.full([3], -1, dtype=dtype, device=device)
    ops.multi_axpy_([y], [ones[:3]], torch.tensor(1 + 2**-13, device=device))
    assert y.tolist() == [2**-13] * 3


def test_long_sums_of_one_sign_stay_accurate(device):
    length = 2**24 if device == "cuda" else 2**21
    x = torch.full([length], 0.1, device=device)
    exact = x[:1].double() ** 2 * length
    slack = summation_slack(exact, torch.tensor(length), x.dtype)
    assert_rounded_once(ops.multi_dot([x], [x]), exact, slack)
    # A product's error is that of one run, however many there are.
    (product,) = ops.multi_mm([x[None]], [x[:, None]])
    assert_rounded_once(product[0], exact, MAX_RUN_DEPTH * 2**-24 * exact)


def test_float32_is_true_with_tf32_switched_on(device):
    """TF32 would drop the 2^-12."""
    shapes = [(40, 64, 40), SMALLEST_FOR_CUBLAS]
    lhs = [torch.full(shape[:2], 1 + 2**-12, device=device) for shape in shapes]
    rhs = [torch.ones(shape[1:], device=device) for shape in shapes]
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        products = ops.multi_mm(lhs, rhs)
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision(precision)
    assert [product.unique().tolist() for product in products] == [[64 + 2**-6]] * 2
