"""`sparse=True` gives a coalesced gradient that PyTorch's optimizers train with."""

import pytest
import torch
from support.compare import assert_same_bits
from support.training import (
    ROWS,
    SPARSE,
    WIDTH,
    Twins,
    batch,
    both_modules,
    loss_of,
    micro_batch,
    our_table,
    takes_path,
)
from torch.testing import assert_close

every_sparse_kind = pytest.mark.parametrize("kind", ["embedding", "sum", "mean"])


def sparse_twins(kind, device, **options):
    return Twins(kind, device, with_grad=False, sparse=True, **options)


@pytest.mark.sanitize
@every_sparse_kind
@pytest.mark.parametrize("padding_idx", [None, 3])
def test_rows_are_sorted_and_unique(device, kind, padding_idx):
    twins, ids = sparse_twins(kind, device, padding_idx=padding_idx), batch(0, device)
    twins.train(lambda table: loss_of(table(ids)).backward(), SPARSE)
    grad = twins.ours.weight.grad
    assert grad.is_coalesced()
    assert grad.indices().tolist() == [sorted(set(ids.flatten().tolist()) - {padding_idx})]


@every_sparse_kind
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_long_sums_are_rounded_once(device, kind, dtype):
    table = our_table(kind, device, sparse=True, dtype=dtype)
    ids = (torch.arange(3000, device=device) % 3 * 4)[:, None]
    with takes_path(SPARSE):
        table(ids).sum().backward()
    assert table.weight.grad.indices().tolist() == [[0, 4, 8]]
    expected = torch.full([3, WIDTH], 1000, dtype=dtype, device=device)
    assert_same_bits(table.weight.grad.values(), expected)


@pytest.mark.parametrize("kind", ["embedding", "sum"])
def test_scale_grad_by_freq(device, kind):
    table = our_table(kind, device, sparse=True, scale_grad_by_freq=True)
    with takes_path(SPARSE):
        table(torch.tensor([[3, 1, 1]], device=device)).sum().backward()
    assert table.weight.grad.to_dense()[:, 0].tolist() == [0, 1, 0, 1] + [0] * (ROWS - 4)


@both_modules
def test_only_padding_gives_no_entries(device, kind):
    table = our_table(kind, device, sparse=True, padding_idx=0)
    with takes_path(SPARSE):
        table(torch.zeros(4, 2, dtype=torch.long, device=device)).sum().backward()
    assert (table.weight.grad.shape, table.weight.grad._nnz()) == (table.weight.shape, 0)


def test_bag_with_offsets_and_sample_weights(device):
    def steps(table):
        weights = torch.linspace(-1, 1, 15, device=device, requires_grad=True)
        offsets = torch.tensor([0, 4, 4, 9], device=device)
        loss_of(table(batch(0, device).flatten(), offsets, weights)).backward()
        return weights.grad

    sparse_twins("sum", device).train(steps, SPARSE)


@every_sparse_kind
@pytest.mark.parametrize("optimizer_class", ["SGD", "Adagrad", "SparseAdam"])
@pytest.mark.parametrize("micro_batches", [1, 2])
def test_trains_as_stock_does(device, kind, optimizer_class, micro_batches):
    def steps(table):
        optimizer = getattr(torch.optim, optimizer_class)(table.parameters(), lr=0.05)
        losses = []
        for _ in range(4):
            optimizer.zero_grad()
            for seed in range(micro_batches):
                loss = micro_batch(table, seed)
                loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        return losses

    losses = sparse_twins(kind, device, dtype=torch.float64, padding_idx=1).train(steps, SPARSE)
    assert losses[-1] < losses[0]


@both_modules
def test_table_used_twice(device, kind):
    twins = sparse_twins(kind, device)
    twins.train(lambda table: (micro_batch(table, 1) - micro_batch(table, 2)).backward(), SPARSE)


@both_modules
def test_tied_dense_layer_makes_the_gradient_dense(device, kind):
    def steps(table):
        loss_of((table(batch(0, device)) @ table.weight.t()).tanh()).backward()

    sparse_twins(kind, device).train(steps, SPARSE)


@both_modules
def test_compiled_gradient_is_sparse(device, kind):
    torch.compiler.reset()
    twins = sparse_twins(kind, device)
    twins.ours.compile(fullgraph=True, backend="aot_eager")
    micro_batch(twins.ours).backward()
    micro_batch(twins.stock).backward()
    assert twins.ours.weight.grad.is_sparse
    assert_close(twins.ours.weight.grad.to_dense(), twins.stock.weight.grad.to_dense())


@both_modules
def test_exported_gradient_is_sparse(device, kind):
    twins, ids = sparse_twins(kind, device, padding_idx=1), batch(0, device)
    twins.ours = torch.export.export(twins.ours, (ids,)).module()
    twins.train(lambda table: loss_of(table(ids)).backward(), SPARSE)
