"""Any set of dims of any view. Gaps hold NaN, so a stray read shows."""

import itertools

import pytest
import torch
from support.layouts import LAYOUTS, trimmed
from support.reduce import OPERATORS, can_reduce
from support.reduce_cases import Case, check_each, small_integers, stored_as, varied
from support.reduce_reference import check


def over_every_set_of_dims(shape):
    dims = range(len(shape))
    return [Case(shape, chosen) for n in dims for chosen in itertools.combinations(dims, n + 1)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_set_of_dims(device, layout):
    cases = over_every_set_of_dims((5, 3, 6, 40))
    choices = {"op": ["sum", "amin", "max.dim", "argmin"], "dtype": [torch.float16, torch.float32]}
    check_each(varied(cases, layout=[layout], **choices), device)


def test_every_order_in_memory(device):
    layouts = [stored_as(*order) for order in itertools.permutations(range(3))]
    cases = over_every_set_of_dims((9, 16, 70))
    check_each(varied(cases, layout=layouts, op=["sum", "logsumexp", "min.dim", "argmax"]), device)


def test_channels_last(device):
    cases = [Case((8, 32, 7, 7), dims, stored_as(0, 2, 3, 1)) for dims in [(0, 2, 3), (2, 3), (1,)]]
    check_each(varied(cases, op=OPERATORS, dtype=[torch.bfloat16]), device)


def test_dims_of_size_one(device):
    cases = over_every_set_of_dims((1, 50, 1, 3))
    check_each(varied(cases, layout=[trimmed], op=["sum", "prod", "max.dim", "argmin"]), device)


VIEWS = {
    "overlapping windows": lambda x: x.unfold(0, 300, 7),
    "windows one apart": lambda x: x[:500].unfold(0, 40, 1),
    "diagonal": lambda x: x.view(10, 20, 20).diagonal(dim1=1, dim2=2),
    "one element": lambda x: x[5].expand(70, 300),
    "aligned rows of odd length": lambda x: x.view(50, 80)[:, :77],
    "odd start and aligned rows": lambda x: x.view(50, 80)[:, 3:67],
    "short rows far apart": lambda x: x.view(50, 80)[:, :8],
}


@pytest.mark.parametrize("view", VIEWS)
def test_unusual_views(device, view):
    x = VIEWS[view](small_integers([4000], torch.float16, device))
    for op, dims in itertools.product(["sum", "amax", "argmin"], [(0,), (1,), (0, 1)]):
        check(op, x, dims, exactly=True)


def test_many_dims_that_do_not_merge(device):
    x = small_integers((2,) * 12, torch.float32, device).permute(*reversed(range(12)))
    for op, dims in itertools.product(OPERATORS[3:], [tuple(range(12)), (5,), tuple(range(1, 11))]):
        if can_reduce(op, 12, dims):
            check(op, x, dims)


def test_a_lazily_negated_view(device):
    x = torch.randn(5, 40, dtype=torch.complex64, device=device).conj().imag
    assert x.is_neg()
    check("sum", x, (1,))
    check("max.dim", x, (0,))
