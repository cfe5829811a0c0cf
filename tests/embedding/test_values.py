"""Results against the float64 reference, for every strategy, type and option."""

import pytest
import torch
from support.compare import FLOAT_DTYPES, HALF_DTYPES, INDEX_DTYPES, assert_same_bits
from support.embedding import (
    ACCUMULATE,
    BACKWARD,
    IN_PLACE,
    LOOKUP,
    OPERATORS,
    PATHS,
    SMALL,
    SORTED,
    SUMS,
    Problem,
    check,
    check_operators,
    cloned,
    cyclic,
    equal,
    every_path,
    make_arguments,
    run,
    uniform,
    zipf,
)
from support.memory import fill_with_any_bits_


@every_path
@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
@pytest.mark.parametrize("index_dtype", INDEX_DTYPES, ids=str)
def test_types(device, problem, dtype, index_dtype):
    ids = zipf(problem.rows, problem.count, device).to(index_dtype)
    check_operators(ids, problem.rows, problem.width, dtype)


@every_path
@pytest.mark.parametrize("pattern", [uniform, equal, cyclic])
def test_id_patterns(device, problem, pattern):
    check_operators(pattern(problem.rows, problem.count, device), problem.rows, problem.width)


@every_path
@pytest.mark.parametrize("by_freq", [{}, {"scale_grad_by_freq": True}], ids=["sum", "by_freq"])
@pytest.mark.parametrize("shard", [{}, {"row_offset": 5}], ids=["whole", "shard"])
def test_padding_frequency_and_shards(device, problem, by_freq, shard):
    rows, count, width = problem
    ids = zipf(rows + 10, count, device) - 2 if shard else zipf(rows, count, device)
    ids[count // 2 :: 2] = 6
    check_operators(ids, rows, width, padding_idx=6, **by_freq, **shard)


@pytest.mark.cuda
@pytest.mark.sanitize
@pytest.mark.parametrize("path", [name for name in PATHS if name != "cub_sort"])
def test_each_strategy_briefly(path):
    problem = PATHS[path]._replace(count=min(PATHS[path].count, 20_011))
    check(LOOKUP, problem.arguments(LOOKUP, "cuda", torch.bfloat16, row_offset=2))
    check(BACKWARD, problem.arguments(BACKWARD, "cuda", torch.bfloat16, padding_idx=1))
    check(ACCUMULATE, problem.arguments(ACCUMULATE, "cuda", scale_grad_by_freq=True, row_offset=2))
    check(SORTED, problem.arguments(SORTED, "cuda", torch.float64))


@pytest.mark.parametrize("width", [1, 2, 3, 4, 7, 8, 12, 33, 130, 768, 1025, 4104])
@pytest.mark.parametrize(("rows", "count"), [(3, 1), (5, 300), (400, 300)])
def test_widths(device, rows, count, width):
    for dtype in (torch.bfloat16, torch.float32):
        check_operators(zipf(rows, count, device), rows, width, dtype)


@pytest.mark.parametrize("grad_dtype", FLOAT_DTYPES, ids=str)
@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
def test_backward_returns_any_float_type(device, grad_dtype, dtype):
    for problem in (PATHS["private_tables"], PATHS["rank_sort"]):
        check(BACKWARD, problem.arguments(BACKWARD, device, grad_dtype) | {"dtype": dtype})


@every_path
@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_half_gradients_sum_into_float32(device, problem, dtype):
    check(BACKWARD, problem.arguments(BACKWARD, device, dtype) | {"dtype": torch.float32})
    for op in IN_PLACE:
        table = torch.randn(problem.rows, problem.width, device=device)
        check(op, problem.arguments(op, device, dtype, table=table, alpha=-0.3))


@pytest.mark.parametrize("op", IN_PLACE)
@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
@pytest.mark.parametrize("scale_dtype", FLOAT_DTYPES, ids=str)
def test_scale_multiplies_alpha(device, op, dtype, scale_dtype):
    scale = torch.tensor(0.7, dtype=scale_dtype, device=device)
    check(op, SMALL.arguments(op, device, dtype, alpha=-0.1, scale=scale))


def test_sorted_form_without_positions(device):
    check(SORTED, PATHS["radix_1_pass"].arguments(SORTED, device, positions=None))


@pytest.mark.parametrize("grad_rows", [1, 40, 9000])
@pytest.mark.parametrize("id_dtype", INDEX_DTYPES, ids=str)
@pytest.mark.parametrize("position_dtype", INDEX_DTYPES, ids=str)
def test_positions_may_repeat_and_skip(device, grad_rows, id_dtype, position_dtype):
    arguments = make_arguments(SORTED, uniform(500, 5000, device).to(id_dtype), 500, 8)
    arguments["grad"] = torch.randn(grad_rows, 8, device=device)
    arguments["positions"] = uniform(grad_rows, 5000, device).to(position_dtype)
    check(SORTED, arguments)


@pytest.mark.parametrize("op", OPERATORS)
def test_inputs_are_only_read(device, op):
    arguments = PATHS["bucket_sort"].arguments(op, device)
    originals = cloned(arguments)
    run(op, arguments)
    for name in arguments.keys() - {"table", "num_rows"}:
        assert_same_bits(arguments[name], originals[name])


@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
@pytest.mark.parametrize("options", [{}, {"padding_idx": 3}, {"row_offset": 3}], ids=str)
def test_lookup_copies_bits(device, dtype, options):
    arguments = SMALL.arguments(LOOKUP, device, dtype, cyclic, **options)
    fill_with_any_bits_(arguments["weight"])
    check(LOOKUP, arguments)


@every_path
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_untouched_rows_keep_their_bits(device, problem, dtype):
    """Adding zero to a row would turn -0.0 into 0.0 and change a NaN's payload."""
    rows, count, width = problem
    even_ids = zipf(rows // 2, count, device) * 2
    for op, options in [(ACCUMULATE, {"padding_idx": 2}), (SORTED, {})]:
        arguments = make_arguments(op, even_ids, rows, width, dtype, **options)
        table = fill_with_any_bits_(arguments["table"])
        table[::2] = -0.0
        check(op, arguments)


@every_path
@pytest.mark.parametrize("op", SUMS)
def test_nan_and_infinity_stay_in_their_rows(device, problem, op):
    arguments = problem.arguments(op, device, pattern=uniform)
    grad = arguments["grad"]
    grad[0, 0], grad[len(grad) // 2, -1], grad[-1, 0] = torch.nan, torch.inf, -torch.inf
    check(op, arguments)


@every_path
def test_ignored_gradients_may_be_nan(device, problem):
    for op in (BACKWARD, ACCUMULATE):
        arguments = problem.arguments(op, device, pattern=cyclic, padding_idx=2, row_offset=1)
        ids = arguments["indices"]
        arguments["grad"][(ids == 0) | (ids == 2)] = torch.nan
        assert check(op, arguments).isfinite().all()


@pytest.mark.parametrize("problem", [SMALL, PATHS["radix_1_pass"]], ids=["few", "many"])
@pytest.mark.parametrize("row_offset", [0, 3, 2**31 - 2, 2**32, 2**40])
def test_far_ids_do_not_wrap_into_a_shard(device, problem, row_offset):
    rows, count, width = problem
    ids = uniform(rows, count, device) + row_offset
    far = [-1, -(2**63), 2**63 - 1, row_offset - 1, row_offset + rows]
    far += [row_offset + 1 + distance for distance in (2**31, 2**32, -(2**32))]
    ids[: len(far)] = torch.tensor(far)
    check_operators(ids, rows, width, row_offset=row_offset, padding_idx=row_offset + 2)


@pytest.mark.parametrize(
    "options", [{"row_offset": 2**32}, {"row_offset": 0, "padding_idx": 2**32 + 1}], ids=str
)
def test_options_are_not_narrowed_to_the_index_type(device, options):
    check_operators(cyclic(5, 20, device).int(), 5, 4, **options)


@pytest.mark.parametrize("options", [{}, {"padding_idx": 40, "scale_grad_by_freq": True}], ids=str)
def test_shards_add_up_to_the_whole_table(device, options):
    problem = Problem(rows=100, count=500, width=8)
    lookup = problem.arguments(LOOKUP, device, pattern=uniform, **options)
    backward = problem.arguments(BACKWARD, device, pattern=uniform, **options)
    shards = [(0, 30), (30, 31), (31, 100)]
    vectors = [
        run(LOOKUP, lookup | {"weight": lookup["weight"][start:end], "row_offset": start})
        for start, end in shards
    ]
    gradients = [
        run(BACKWARD, backward | {"num_rows": end - start, "row_offset": start})
        for start, end in shards
    ]
    assert_same_bits(sum(vectors), run(LOOKUP, lookup))
    torch.testing.assert_close(torch.cat(gradients), run(BACKWARD, backward))
