"""Bad input is named, and nothing is written."""

import pytest
import torch
from support.aggregates import AXPY, DOT, MM, OPERATORS, Batch, items_of, ops
from support.refusals import refused


def batch_of(op, device):
    return Batch(op, items_of([(2, 3, 4)] * 20), device)


@pytest.mark.parametrize("op", OPERATORS)
def test_a_bad_item_is_named_by_its_position(device, op):
    changes = {
        "another shape": lambda x, y: (x, y[1:]),
        "another rank": lambda x, y: (x, y[None]),
        "a shape that only broadcasts": lambda x, y: (x, y[:1]),
        "two dtypes": lambda x, y: (x, y.double()),
        "integers": lambda x, y: (x.int(), y.int()),
        "complex numbers": lambda x, y: (x.cfloat(), y.cfloat()),
        "another device": lambda x, y: (x, y.to("meta" if device == "cpu" else "cpu")),
    }
    if op == DOT:
        changes["two dtypes"] = lambda x, y: (x, y.int())
    if op == MM:
        changes["a vector"] = lambda x, y: (x[0], y)
    else:
        changes["as many elements"] = lambda x, y: (x, y.reshape(4, 3, 2))
    for case, change in changes.items():
        batch = batch_of(op, device)
        batch.firsts[17], batch.seconds[17] = change(batch.firsts[17], batch.seconds[17])
        with refused(case, op, ["[17]"], batch.firsts[:17]):
            batch.run()


@pytest.mark.parametrize("op", OPERATORS)
def test_lists_of_two_lengths(device, op):
    batch = batch_of(op, device)
    batch.seconds.pop()
    with refused("a short list", op, ["20", "19"], batch.firsts):
        batch.run()


def test_bad_alpha(device):
    batch = batch_of(AXPY, device)
    alpha = batch.alpha
    for batch.alpha in (alpha[1:], alpha[:1], alpha[None], alpha.long()):
        with refused(repr(batch.alpha), AXPY, ["alpha"], batch.firsts):
            batch.run()


def test_overlapping_items(device):
    buffer = torch.randn(60, device=device)
    grid = buffer.view(6, 10)
    cases = {
        "one tensor twice": (grid, grid),
        "one element": (buffer[:10], buffer[9:20]),
        "a part": (buffer, buffer[30:31]),
        "a row and a column": (grid[2], grid[:, 3]),
        "column ranges": (grid[:, :4], grid[:, 3:]),
        "strides that meet late": (buffer[1::7], buffer[::6]),
        "another dtype": (buffer[:4], buffer.view(torch.float64)[1:3]),
    }
    for case, (written, other) in cases.items():
        for name in ("ys", "xs"):
            batch = batch_of(AXPY, device)
            batch.firsts[17], batch.seconds[17] = written, torch.ones_like(written)
            pair = other, torch.ones_like(other)
            batch.firsts[3], batch.seconds[3] = pair if name == "ys" else pair[::-1]
            with refused(f"{case} in {name}", AXPY, ["ys[17]", f"{name}[3]"], batch.firsts):
                batch.run()


def test_an_overlap_behind_interleaved_items(device):
    grid = torch.randn(5, 40, device=device)
    ys = [*grid.unbind(1), grid[4, 2:3]]
    with refused("a cell of a column", AXPY, ["ys[2]", "ys[40]"], [grid]):
        ops.multi_axpy_(ys, [torch.ones_like(y) for y in ys], grid.new_ones(()))


def test_overlap_within_an_item(device):
    square = torch.randn(4, 4, device=device)
    ones, one = torch.ones_like(square), square.new_ones(())
    cases = {
        "expanded": (square[0].expand(4, 4), ones, one, []),
        "windows": (square.as_strided((4, 4), (2, 1)), ones, one, []),
        "shifted": (square[1:], square[:-1], one, ["xs[0]"]),
        "transposed": (square, square.T, one, ["xs[0]"]),
        "alpha": (square, ones, square[1, 1], ["alpha"]),
    }
    for case, (y, x, alpha, words) in cases.items():
        with refused(case, AXPY, ["ys[0]", *words], [square]):
            ops.multi_axpy_([y], [x], alpha)
