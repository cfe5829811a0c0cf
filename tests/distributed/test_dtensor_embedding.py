"""Sharded tables against one process. Every size is odd, so that every shard is uneven."""

import copy
import itertools

import pytest
import torch
import torch.distributed as dist
from distributed.observe import Calls, assert_whole, mesh_of, spread
from support.execution import run_python
from torch.distributed.tensor import Partial, Replicate, Shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import torch_ops

ops = torch.ops.gpuops
ROWS, WIDTH = 11, 7
WHOLE = Replicate()
PLACEMENTS = (WHOLE, Shard(0), Shard(1))


def make_inputs(device, rows=ROWS):
    weight = torch.randn(rows, WIDTH, device=device, requires_grad=True)
    return weight, torch.randint(rows, (5, 3), device=device), torch.randn(5, 3, WIDTH).to(device)


def check_lookup(device, table, batch, rows=ROWS):
    weight, ids, grad = make_inputs(device, rows)
    everywhere = [WHOLE] * len(table)
    for padding, by_freq in [(None, False), (int(ids.max()), False), (int(ids.min()), True)]:
        expected = torch.nn.functional.embedding(ids, weight, padding, scale_grad_by_freq=by_freq)
        sharded = spread(weight, *table)
        out = ops.embedding(sharded, spread(ids, *batch), padding, scale_grad_by_freq=by_freq)
        assert_whole(out, expected)
        out.backward(spread(grad, *everywhere))
        assert_whole(sharded.grad, torch.autograd.grad(expected, weight, grad)[0])
        for wanted, got in zip(table, sharded.grad.placements, strict=True):
            assert got == wanted or (wanted, got) == (WHOLE, Partial())


@pytest.mark.torch_internals
@pytest.mark.parametrize("table", PLACEMENTS, ids=str)
@pytest.mark.parametrize("batch", PLACEMENTS, ids=str)
def test_lookup(ranks, table, batch):
    ranks.run(check_lookup, [table], [batch])


def test_a_rank_with_no_rows(ranks):
    ranks.run(check_lookup, [Shard(0)], [WHOLE], 1)


def test_2d_mesh(grid):
    for table in itertools.product(PLACEMENTS, repeat=2):
        grid.run(check_lookup, table, [Shard(0), WHOLE])


def check_traffic(device, table, batch, output, table_grad, collectives):
    weight, ids, grad = make_inputs(device)
    weight, ids = spread(weight, table), spread(ids, batch)
    grad = spread(grad, WHOLE if output == Partial() else output)
    for is_leaf in (True, False):
        weight.grad = None
        with Calls() as calls:
            out = ops.embedding(weight if is_leaf else weight * 2, ids)
            out.backward(grad)
        assert (out.placements, weight.grad.placements) == ((output,), (table_grad,))
        calls.assert_collectives(*collectives)
        assert "embedding_backward" in calls.ours
        if table != WHOLE and dist.get_world_size() > 1:
            assert (ROWS, WIDTH) not in calls.shapes


@pytest.mark.parametrize(
    "case",
    [
        (Shard(0), WHOLE, Partial(), Shard(0), []),
        (Shard(0), Shard(0), Partial(), Shard(0), [("all_gather", 9)] * 2),  # only the ids
        (Shard(1), WHOLE, Shard(2), Shard(1), []),
        (WHOLE, Shard(0), Shard(0), Partial(), []),
        (WHOLE, WHOLE, WHOLE, WHOLE, []),
    ],
    ids=lambda case: f"{case[0]}-{case[1]}",
)
def test_placements_and_collectives(ranks, case):
    ranks.run(check_traffic, *case)


def check_tables_of_one_shape(device):
    weight, ids, _ = make_inputs(device)
    tables, ids = [spread(weight, placement) for placement in PLACEMENTS], spread(ids, WHOLE)
    sum(ops.embedding(table, ids).full_tensor().sum() for table in tables).backward()
    assert tuple(table.grad.placements[0] for table in tables) == PLACEMENTS


def test_each_gradient_follows_its_own_table(ranks):
    ranks.run(check_tables_of_one_shape)


def check_double_backward(device, table):
    def second_derivative(weight, ids):
        out = ops.embedding(weight, ids, 3, scale_grad_by_freq=True)
        (first,) = torch.autograd.grad(out.pow(3).sum(), weight, create_graph=True)
        return torch.autograd.grad(first.square().sum(), weight)[0]

    weight, ids, _ = make_inputs(device)
    weight = weight.double()
    actual = second_derivative(spread(weight, table), spread(ids, Shard(0)))
    assert_whole(actual, second_derivative(weight, ids))


@pytest.mark.parametrize("table", PLACEMENTS, ids=str)
def test_double_backward(ranks, table):
    ranks.run(check_double_backward, table)


def check_accumulate(device, placement):
    def update(table, grad, ids, sorted_ids, positions):
        scale = torch.tensor(0.5, device=device)
        ops.embedding_accumulate_(table, grad, ids, 3, scale_grad_by_freq=True, scale=scale)
        ops.embedding_accumulate_(table, grad, ids, alpha=-2.0, row_offset=2)
        ops.embedding_accumulate_sorted_(table, grad, sorted_ids, positions, alpha=3.0)

    weight, ids, grad = make_inputs(device)
    table, args = weight.detach(), (grad.flatten(0, 1), ids.flatten(), *ids.flatten().sort())
    sharded = spread(table, placement)
    update(sharded, *(spread(arg, Shard(0)) for arg in args))
    update(table, *args)
    assert_whole(sharded, table, placement)


@pytest.mark.parametrize("table", [*PLACEMENTS, Partial()], ids=str)
def test_accumulate(ranks, table):
    ranks.run(check_accumulate, table)


def check_training(device, style, options):
    reference = torch.nn.Embedding(ROWS, WIDTH, padding_idx=8, device=device)
    model = copy.deepcopy(reference)
    torch_ops.patch(model, **options)
    plan = style(input_layouts=WHOLE, output_layouts=WHOLE)
    parallelize_module(model, mesh_of(device), plan)
    batches = torch.randint(ROWS, (2, 2, 5, 3), device=device)
    for module in (reference, model):
        optimizer = torch.optim.Adam(module.parameters(), lr=0.1)
        for micro_batches in batches:
            optimizer.zero_grad(set_to_none=False)
            for ids in micro_batches:
                module(ids).square().sum().backward()
            optimizer.step()
    placement = Shard(0) if style is RowwiseParallel else Shard(1)
    assert_whole(model.weight.grad, reference.weight.grad, placement)
    assert_whole(model.weight, reference.weight, placement)


@pytest.mark.parametrize("style", [RowwiseParallel, ColwiseParallel])
@pytest.mark.parametrize("options", [{}, {"accumulate_into": "grad"}], ids=["dense", "grad"])
def test_parallelize_module_trains(ranks, style, options):
    ranks.run(check_training, style, options)


def check_compiled(device, table):
    def loss(weight, ids):
        return ops.logsumexp(ops.embedding(weight, ids, 3), [0, 2])

    torch.compiler.reset()
    weight, ids, _ = make_inputs(device)
    sharded = spread(weight, table)
    out = torch.compile(loss, backend="aot_eager", fullgraph=True)(sharded, spread(ids, Shard(0)))
    out.full_tensor().sum().backward()
    expected = loss(weight, ids)
    assert_whole(out, expected)
    assert_whole(sharded.grad, torch.autograd.grad(expected.sum(), weight)[0], table)


@pytest.mark.torch_internals
@pytest.mark.parametrize("table", [Shard(0), Shard(1)], ids=str)
def test_compile(ranks, table):
    ranks.run(check_compiled, table)


def check_bad_input(device):
    weight, ids, grad = make_inputs(device)
    table = spread(weight, Shard(0))
    with pytest.raises(RuntimeError, match="all tensors must be DTensors"):
        ops.embedding(table, ids)
    with pytest.raises(RuntimeError, match="must be on one mesh"):
        ops.embedding(table, spread(ids, WHOLE, WHOLE))
    with pytest.raises(RuntimeError, match="padding_idx must be below the number of rows, 11"):
        ops.embedding(table, spread(ids, WHOLE), ROWS)
    with pytest.raises(RuntimeError, match="sparse must be False"):
        ops.embedding(table, spread(ids, WHOLE), sparse=True)
    if device == "cpu":  # A device assertion would end the process.
        ids[-1, -1] = ROWS
        with pytest.raises(IndexError):
            ops.embedding(table, spread(ids, WHOLE))
        with pytest.raises(IndexError):
            ops.embedding_accumulate_(table.detach(), spread(grad, WHOLE), spread(ids, WHOLE))
        assert_whole(table, weight)


def test_bad_input(ranks):
    ranks.run(check_bad_input)


def test_rules_wait_for_dtensor_or_find_it_imported():
    result = run_python("""
        import sys, torch, torch_ops
        assert "torch.distributed.tensor" not in sys.modules
        from torch.distributed.tensor import DTensor
        handlers = DTensor._op_dispatcher._custom_op_handlers
        del handlers[torch.ops.gpuops.embedding.default]
        torch_ops._interop.dtensor.register()
        assert torch.ops.gpuops.embedding.default in handlers
    """)
    assert result.returncode == 0, result.stderr
