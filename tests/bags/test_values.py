"""What the bag operators compute, and the inputs that other libraries get wrong."""

import pytest
import torch
from support.bags import (
    ACCUMULATE,
    BACKWARD,
    MAX,
    POOL,
    SHORT_LENGTHS,
    bags_of,
    check,
    check_operators,
    check_sparse_gradient,
    every_mode,
    make_arguments,
    small_arguments,
)
from support.compare import FLOAT_DTYPES, HALF_DTYPES, INDEX_DTYPES, assert_same_bits
from support.embedding import cyclic, equal, uniform

ops = torch.ops.gpuops
NAN, INF = torch.nan, torch.inf


@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
def test_every_dtype(device, dtype):
    check_operators(bags_of([*SHORT_LENGTHS, 300], 40, device), 40, 24, dtype)


@pytest.mark.parametrize("id_dtype", INDEX_DTYPES, ids=str)
@pytest.mark.parametrize("offset_dtype", INDEX_DTYPES, ids=str)
def test_index_dtypes_may_differ(device, id_dtype, offset_dtype):
    bags = bags_of(SHORT_LENGTHS, 11, device)
    bags = {"indices": bags["indices"].to(id_dtype), "offsets": bags["offsets"].to(offset_dtype)}
    check_operators(bags, 11, 4)


@pytest.mark.parametrize("by_freq", [{}, {"scale_grad_by_freq": True}], ids=str)
@pytest.mark.parametrize("padding_idx", [None, 0, 4])
@pytest.mark.parametrize("left_over", [None, 0, 5])
def test_options(device, left_over, padding_idx, by_freq):
    bags = bags_of(SHORT_LENGTHS, 5, device, uniform, left_over=left_over)
    check_operators(bags, 5, 4, padding_idx=padding_idx, **by_freq)


@pytest.mark.parametrize("shape", [(7, 5), (1, 1), (4, 0), (0, 4)], ids=str)
def test_each_row_of_2d_ids_is_a_bag(device, shape):
    check_operators({"indices": torch.randint(6, shape, device=device)}, 6, 4, padding_idx=2)


@pytest.mark.parametrize("left_over", [None, 0, 3])
@pytest.mark.parametrize("lengths", [[], [0], [0, 0, 0]], ids=str)
@pytest.mark.parametrize("rows", [0, 5])
def test_no_ids_in_any_bag(device, rows, lengths, left_over):
    check_operators(bags_of(lengths, rows, device, equal, left_over=left_over), rows, 4)


def test_ids_without_offsets_lie_in_no_bag(device):
    ids = uniform(5, 200, device)
    check_operators({"indices": ids, "offsets": ids[:0]}, 5, 4)


def test_no_columns(device):
    check_operators(bags_of([3, 0, 200], 5, device), 5, 0)


@pytest.mark.parametrize("lengths", [[3, 1], [769, 0, 9000]], ids=str)
def test_all_ids_are_padding(device, lengths):
    check_operators(bags_of(lengths, 4, device, equal), 4, 4, padding_idx=3)


def test_default_mode_is_mean(device):
    weight = torch.tensor([[1.0], [2.0], [6.0]], device=device)
    assert ops.embedding_bag(weight, torch.tensor([[0, 1, 2]], device=device)).tolist() == [[3]]


def test_frequencies_are_counted_over_the_call(device):
    weight = torch.zeros(4, 1, device=device, requires_grad=True)
    ids = torch.tensor([[1, 1, 3]], device=device)
    ops.embedding_bag(weight, ids, mode="sum", scale_grad_by_freq=True).sum().backward()
    assert weight.grad.flatten().tolist() == [0, 1, 0, 1]


def test_bfloat16_per_sample_weights_get_dot_products(device):
    weight = torch.tensor([[1, 2], [3, 4], [256, 1]], dtype=torch.bfloat16, device=device)
    weights = weight.new_ones(1, 3).requires_grad_()
    ids = torch.tensor([[1, 0, 2]], device=device)
    result = ops.embedding_bag(weight, ids, mode="sum", per_sample_weights=weights)
    result.backward(weight.new_tensor([[1, 2]]))
    assert weights.grad.tolist() == [[11, 5, 258]]


def test_ids_after_the_last_offset_are_neither_summed_nor_counted(device):
    weight = torch.tensor([[1.0], [3.0], [9.0]], device=device, requires_grad=True)
    ids, offsets = torch.tensor([0, 1, 1, 2], device=device), torch.tensor([0, 2], device=device)
    result = ops.embedding_bag(
        weight, ids, offsets, include_last_offset=True, scale_grad_by_freq=True
    )
    result.sum().backward()
    assert result.tolist() == [[2]]
    assert weight.grad.flatten().tolist() == [0.5, 0.5, 0]


@pytest.mark.parametrize("gap", [0, 200], ids=["short", "chunked"])
@pytest.mark.parametrize(
    ("values", "winner"),
    [
        ([NAN, 1, 2], 0),
        ([1, NAN, 2], 2),
        ([1, NAN, NAN], 0),
        ([-INF, -INF, -INF], 0),
        ([-INF, NAN, -5], 2),
        ([1, 3, 3], 1),
        ([-0.0, 0.0, -1], 0),
    ],
    ids=str,
)
def test_first_id_wins_until_a_greater_value_comes(device, values, winner, gap):
    weight = torch.tensor([*values, INF], device=device)[:, None]
    ids = torch.full([1, 3 * (gap + 1)], 3, device=device)  # padding, which must not win
    ids[0, gap :: gap + 1] = torch.arange(3)
    result, positions = ops.embedding_bag_max(weight, ids, padding_idx=3)
    assert_same_bits(result[0], weight[winner])
    assert positions.tolist() == [[gap + winner * (gap + 1)]]


def test_maxima_among_special_values(device):
    arguments = make_arguments(MAX, bags_of([5, 700, 0, 2, 129], 9, device, uniform), 9, 32)
    specials = torch.tensor([NAN, -INF, INF, 0.0, -0.0, -1.0], device=device)
    check(MAX, arguments | {"weight": specials[torch.randint(6, [9, 32])]})


@every_mode
def test_infinities_stay_in_their_bag_and_rows(device, mode):
    bags = bags_of([2, 0, 3, 2], 7, device, cyclic)
    forward = make_arguments(POOL, bags, 7, 4, mode=mode, padding_idx=6)
    forward["weight"][0], forward["weight"][6] = INF, NAN
    assert check(POOL, forward)[1:].isfinite().all()
    backward = make_arguments(BACKWARD, bags, 7, 4, mode=mode)
    backward["grad"][0], backward["grad"][1] = INF, NAN
    result = check(BACKWARD, backward)
    assert result[2:].isfinite().all()
    assert not result.isnan().any()


@every_mode
@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_half_gradients_sum_into_float32(device, dtype, mode):
    bags = bags_of([40] * 30, 7, device)
    check(BACKWARD, make_arguments(BACKWARD, bags, 7, 16, dtype, mode) | {"dtype": torch.float32})
    table = torch.randn(7, 16, device=device)
    check(ACCUMULATE, make_arguments(ACCUMULATE, bags, 7, 16, dtype, mode) | {"table": table})


@every_mode
@pytest.mark.parametrize("dtype", [torch.float16, torch.float64], ids=str)
def test_backward_to_any_dtype(device, dtype, mode):
    arguments = small_arguments(BACKWARD, mode, device)
    check(BACKWARD, arguments | {"dtype": dtype})


@every_mode
def test_one_call_is_an_sgd_step(device, mode):
    arguments = small_arguments(POOL, mode, device, torch.float64, padding_idx=1)
    weight = arguments.pop("weight").requires_grad_()
    table, result = weight.detach().clone(), ops.embedding_bag(weight, **arguments)
    grad, rate = torch.randn_like(result), torch.tensor(0.25, device=device)
    result.backward(grad)
    torch.optim.SGD([weight], lr=0.25).step()
    arguments["pooling"] = arguments.pop("mode")
    ops.embedding_bag_accumulate_(table, grad, **arguments, alpha=-1.0, scale=rate)
    torch.testing.assert_close(table, weight)


def test_given_max_positions_overrule_the_table(device):
    arguments = small_arguments(BACKWARD, "max", device)
    table, mode = torch.randn(arguments.pop("num_rows"), 6, device=device), arguments.pop("mode")
    check(ACCUMULATE, arguments | {"table": table, "pooling": mode})


@pytest.mark.cuda
@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("lengths", "width", "dtype"),
    [([3, 0, 130, 1], 72, torch.bfloat16), ([5, 16_500, 0, 200], 3, torch.float32)],
    ids=["rank_sort", "two_merges"],
)
@every_mode
def test_each_kernel_briefly(lengths, width, dtype, mode):
    bags = bags_of(lengths, 100, "cuda", left_over=3)
    arguments = make_arguments(POOL, bags, 100, width, dtype, mode, padding_idx=1)
    for name in {"weight", "per_sample_weights"}.intersection(arguments):
        arguments[name].requires_grad_()
    check(POOL, arguments).sum().backward()
    check(ACCUMULATE, make_arguments(ACCUMULATE, bags, 100, width, dtype, mode))
    if mode != "max":
        check_sparse_gradient(make_arguments(BACKWARD, bags, 100, width, dtype, mode))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_float32_weights_are_not_rounded_to_a_half_tables_dtype(device, dtype):
    table = torch.tensor([[1.0] * 257, [-1.0] * 257], dtype=dtype, device=device).requires_grad_()
    table.grad_dtype = torch.float32
    weights = torch.tensor([[100_001.0, 100_000.0]], device=device, requires_grad=True)
    ids = torch.tensor([[0, 1]], device=device)
    pooled = torch.ops.gpuops.embedding_bag(table, ids, mode="sum", per_sample_weights=weights)
    assert (pooled.dtype, pooled.unique().tolist()) == (dtype, [1])
    pooled.sum().backward()
    assert table.grad[:, 0].tolist() == [100_001, 100_000]
    assert weights.grad.tolist() == [[257, -257]]


@pytest.mark.cuda
@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_on_cuda_the_first_bag_begins_at_0_as_in_pytorch(mode):
    def pooled_and_gradient(first):
        offsets = torch.tensor([first, 200], device="cuda")
        pooled = torch.ops.gpuops.embedding_bag(table, ids, offsets, mode)
        return pooled, *torch.autograd.grad(pooled.square().sum(), table)

    table = torch.randn(50, 8, device="cuda", requires_grad=True)
    ids = torch.randint(50, [300], device="cuda")
    torch.testing.assert_close(pooled_and_gradient(70), pooled_and_gradient(0), rtol=0, atol=0)
