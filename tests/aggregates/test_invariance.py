"""An item's bits depend on neither the run nor the rest of its batch."""

import pytest
import torch
from support.aggregates import (
    DOT,
    MM,
    OPERATORS,
    SMALLEST_FOR_CUBLAS,
    Batch,
    Item,
    assert_same_items,
    items_of,
    mixed_items,
    ops,
)
from support.cases import naming
from support.compare import FLOAT_DTYPES, assert_same_bits
from support.execution import cpu_threads
from support.layouts import misaligned


@pytest.mark.parametrize("op", OPERATORS)
def test_bits_do_not_depend_on_the_batch(device, op):
    for dtype in FLOAT_DTYPES:
        items = mixed_items(op, dtype)
        if device == "cuda":
            large = [SMALLEST_FOR_CUBLAS, (70, 9000, 70)] if op == MM else [(1_000_003,)]
            items += items_of(large, dtype)
        positions = range(len(items))
        batch = Batch(op, items + [Item((3, 2, 3), dtype)] * 60, device)
        alone = [batch.run_only([position])[0] for position in positions]
        with naming(f"{dtype}, reversed"):
            assert_same_items(batch.run_only(positions[::-1]), alone[::-1])
        for run in range(3):
            with naming(f"{dtype}, run {run} among many"):
                assert_same_items(batch.run_only(range(len(batch.items)))[: len(items)], alone)


@pytest.mark.cuda
def test_a_dots_bits_do_not_depend_on_its_address():
    for dtype in FLOAT_DTYPES:
        x, y = (torch.randn(20_011, dtype=dtype, device="cuda") for _ in range(2))
        dots = ops.multi_dot([x, misaligned(x), misaligned(x, 3)], [y, y, misaligned(y)])
        assert_same_bits(dots, dots[:1].expand(3))


@pytest.mark.parametrize("op", [DOT, MM])
def test_bits_do_not_depend_on_the_cpus_threads(op):
    batch = Batch(op, items_of([(20, 3000, 5), (3, 4, 5), (257, 700, 300)]), "cpu")
    with cpu_threads(1):
        expected = list(batch.run())
    for threads in (2, 3, 16):
        with cpu_threads(threads):
            assert_same_items(list(batch.run()), expected)
            assert_same_items(list(batch.run_only([0])), expected[:1])
