"""Inputs and a float64 reference for the embedding operators.

A call is an operator's name and a dict of arguments, keyed as in its schema:

    arguments = make_arguments(BACKWARD, zipf(1000, 5000, "cpu"), rows=1000, width=8)
    check(BACKWARD, arguments)

`check_operators` does that for all four operators at once.
"""

from typing import NamedTuple

import pytest
import torch

from support.compare import assert_rounded_once, assert_same_bits, bits, summation_slack
from support.layouts import whole_storage
from support.memory import poisoned_memory
from support.schemas import overload

LOOKUP = "embedding"
BACKWARD = "embedding_backward"
ACCUMULATE = "embedding_accumulate_"
SORTED = "embedding_accumulate_sorted_"
OUT_OF_PLACE = (LOOKUP, BACKWARD)
IN_PLACE = (ACCUMULATE, SORTED)
SUMS = (BACKWARD, *IN_PLACE)
OPERATORS = (LOOKUP, *SUMS)


def uniform(rows, count, device):
    return torch.randint(rows, [count], device=device)


def zipf(rows, count, device):
    """Rank r has a weight of about 1/r, and the ranks are scattered over the table."""
    ranks = (rows + 1) ** torch.rand(count, dtype=torch.float64, device=device)
    return (ranks.long() * 1_000_003) % rows


def equal(rows, count, device):
    return torch.full([count], rows - 1, device=device)


def cyclic(rows, count, device):
    return torch.arange(count, device=device) % rows


ID_PATTERNS = (uniform, zipf, equal, cyclic)


class Problem(NamedTuple):
    rows: int
    count: int
    width: int

    def arguments(self, op, device, dtype=torch.float32, pattern=zipf, **options):
        ids = pattern(self.rows, self.count, device)
        return make_arguments(op, ids, self.rows, self.width, dtype, **options)


SMALL = Problem(rows=11, count=30, width=6)

# A problem well inside each CUDA strategy's range. The CPU runs the first group too. A fourth
# radix pass takes a billion rows, so it is left to `test_large`.
_LIGHT_PATHS = {
    "private_tables": Problem(rows=8, count=100_003, width=8),
    "shared_rows": Problem(rows=1000, count=769, width=72),
    "rank_sort": Problem(rows=1000, count=4283, width=24),
    "radix_1_pass": Problem(rows=100, count=20_011, width=24),
    "bucket_sort": Problem(rows=10_000, count=30_011, width=16),
    "radix_3_passes": Problem(rows=1_100_000, count=50_021, width=3),
}
_HEAVY_PATHS = {
    "shared_rows_full": Problem(rows=3000, count=4001, width=300),
    "cub_sort": Problem(rows=600_000, count=5_000_011, width=2),
    "wide_table_few_ids": Problem(rows=40_000, count=2003, width=1024),
    "wide_table": Problem(rows=40_000, count=9001, width=1024),
}
PATHS = _LIGHT_PATHS | _HEAVY_PATHS

every_path = pytest.mark.parametrize(
    ("device", "problem"),
    [pytest.param("cpu", problem, id=f"cpu-{name}") for name, problem in _LIGHT_PATHS.items()]
    + [
        pytest.param("cuda", problem, id=f"cuda-{name}", marks=pytest.mark.cuda)
        for name, problem in PATHS.items()
    ],
)


def takes(op, *names):
    return set(names) <= {argument.name for argument in overload(op)._schema.arguments}


def small_integers(shape, **placement):
    """Values whose float32 sums are exact in any order."""
    return torch.randint(-3, 4, shape, **placement)


def make_arguments(op, ids, rows, width, dtype=torch.float32, *, values=torch.randn, **options):
    """Random arguments for `op` to go with `ids`, on the same device."""

    def floats(*shape):
        return values(shape, dtype=dtype, device=ids.device)

    if op == LOOKUP:
        tensors = {"weight": floats(rows, width), "indices": ids}
    elif op == BACKWARD:
        tensors = {"grad": floats(*ids.shape, width), "indices": ids, "num_rows": rows}
    elif op == ACCUMULATE:
        tensors = {"table": floats(rows, width), "grad": floats(*ids.shape, width), "indices": ids}
    else:
        sorted_ids, positions = ids.flatten().sort(stable=True)
        tensors = {
            "table": floats(rows, width),
            "grad": floats(ids.numel(), width),
            "sorted_indices": sorted_ids,
            "positions": positions.to(ids.dtype),
        }
    return tensors | options


def cloned(arguments):
    return {name: x.clone() if torch.is_tensor(x) else x for name, x in arguments.items()}


def overwrite(arguments, source):
    for name, value in arguments.items():
        if torch.is_tensor(value):
            value.copy_(source[name])


def run(op, arguments):
    """Call `op`, and return its result or the table that it wrote."""
    result = overload(op)(**arguments)
    return arguments["table"] if op in IN_PLACE else result


def check(op, arguments, *, exact=False):
    """Call `op`, judge every element against the reference, and return what `run` does.

    With `exact`, the caller knows that the sums need no rounding but the last.
    """
    if op == LOOKUP:
        return _check_lookup(arguments)
    if op == BACKWARD:
        return check_new_sums(lambda: run(op, arguments), arguments, exact)
    return check_added_sums(lambda: run(op, arguments), arguments, exact)


def check_operators(ids, rows, width, dtype=torch.float32, **options):
    """Check every operator that takes `options`, on these ids and random values.

    Error bounds could hide one lost term of a long sum, so the sums also run on integers, where
    they must be exact.
    """
    operators = [op for op in OPERATORS if takes(op, *options)]
    assert operators, f"no operator takes all of {list(options)}"
    for op in operators:
        check(op, make_arguments(op, ids, rows, width, dtype, **options))
        if op in SUMS and not options.keys() & {"scale_grad_by_freq", "alpha", "scale"}:
            integers = make_arguments(op, ids, rows, width, dtype, values=small_integers, **options)
            check(op, integers, exact=True)


def assert_refused(op, arguments, *words, error=RuntimeError):
    """The message starts with the operator and has each of `words`, and the table is as it was."""
    __tracebackhide__ = True
    table = arguments.get("table", torch.empty(0))
    before = table.clone()
    lookaheads = "".join(rf"(?=.*(?<!\w)(?:{word})(?!\w))" for word in words)
    with pytest.raises(error, match=rf"^gpuops::{op}: {lookaheads}"):
        overload(op)(**arguments)
    assert_same_bits(table, before)


def _rows_of(ids, rows, arguments):
    """Each id's row in the table, and whether it has one."""
    first = arguments.get("row_offset") or 0
    ids = ids.long().flatten()
    return ids - first, (ids >= first) & (ids < first + rows)


def _counted_rows(ids, rows, arguments):
    """Each id's row in the table, and whether it gets a gradient."""
    row, counted = _rows_of(ids, rows, arguments)
    if arguments.get("padding_idx") is not None:
        counted &= ids.long().flatten() != arguments["padding_idx"]
    return row, counted


def _check_lookup(arguments):
    weight, ids = arguments["weight"], arguments["indices"]
    rows, width = weight.shape
    row, inside = _rows_of(ids, rows, arguments)
    expected = weight.new_zeros(ids.numel(), width)
    bits(expected)[inside] = bits(weight)[row[inside]]
    with poisoned_memory(weight.device, expected.nbytes):
        result = run(LOOKUP, arguments)
    assert_same_bits(result, expected.view(*ids.shape, width))
    return result


def check_new_sums(call, arguments, exact=False):
    """Check that `call` returns what `embedding_backward` should with these arguments."""
    grad = arguments["grad"]
    before = grad.new_zeros(arguments["num_rows"], grad.shape[-1], dtype=arguments.get("dtype"))
    with poisoned_memory(grad.device, before.nbytes):
        result = call()
    assert (result.shape, result.dtype) == (before.shape, before.dtype)
    _check_sums(result, before, arguments, exact)
    assert_same_bits(result, before)
    return result


def check_sparse_sums(gradient, arguments, exact=False):
    """Check that `gradient` lists each row that is hit once, in order, with its dense value."""
    ids = arguments["indices"]
    row, counted = _counted_rows(ids, arguments["num_rows"], arguments)
    assert gradient.is_sparse
    assert gradient.is_coalesced()
    if gradient.shape[1] > 0:  # Without columns there is nothing to list.
        assert_same_bits(gradient.indices(), row[counted].unique()[None])
    check_new_sums(gradient.to_dense, arguments, exact)


def check_added_sums(call, arguments, exact=False):
    """Check that `call` does what an in-place operator should with these arguments."""
    table = arguments["table"]
    memory = whole_storage(table).clone()
    before = memory.as_strided(table.shape, table.stride(), table.storage_offset())
    with poisoned_memory(table.device, 0):
        call()
    _check_sums(table, before, arguments, exact)
    assert_same_bits(table, before)
    assert_same_bits(whole_storage(table), memory)
    return table


def _check_sums(result, before, arguments, exact):
    """Check the rows that get a gradient, and copy them to `before`, to compare the rest."""
    ids = arguments["indices"] if "indices" in arguments else arguments["sorted_indices"]
    grad = arguments["grad"].detach()
    if arguments.get("positions") is not None:
        grad = grad[arguments["positions"].long()]
    row, counted = _counted_rows(ids, len(before), arguments)
    touched, slot, count = row[counted].unique(return_inverse=True, return_counts=True)
    terms = grad.reshape(ids.numel(), grad.shape[-1])[counted].double()

    count = count[:, None].double()
    factor = arguments.get("alpha", 1.0)
    if arguments.get("scale") is not None:
        factor *= arguments["scale"].item()
    if arguments.get("scale_grad_by_freq"):
        factor = factor / count

    def scaled_sum(values):
        return values.new_zeros(len(touched), values.shape[1]).index_add_(0, slot, values) * factor

    start = before[touched].double()
    slack = 0.0
    if not exact:
        magnitude = start.abs() + scaled_sum(terms.abs()).abs()
        slack = summation_slack(magnitude, count, grad.dtype, result.dtype)
        if arguments.get("terms_repeat"):
            # Equal terms round with a bias, so each step of a run of up to 128 may lose a rounding.
            accumulator = torch.promote_types(result.dtype, torch.float32)
            slack += count.clamp(max=128) * torch.finfo(accumulator).eps / 2 * magnitude
    try:
        assert_rounded_once(result[touched], start + scaled_sum(terms), slack)
    except AssertionError as error:
        raise AssertionError(f"{error}, counting only the touched rows {touched}") from None
    bits(before)[touched] = bits(result)[touched]
