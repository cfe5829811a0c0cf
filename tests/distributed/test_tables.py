"""EmbeddingTables under DDP takes the steps of one process."""

import copy

import pytest
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

import torch_ops
from torch_ops._rows.pending import is_waiting

pytestmark = pytest.mark.torch_internals


def check_steps(device, kind, sparse):
    tables = torch_ops.nn.EmbeddingTables([(11, 4), (30, 3)])
    for bag in tables:
        bag.sparse = sparse and device == "cpu"  # NCCL averages no sparse gradients.
    alone = torch.nn.Sequential(tables, torch.nn.Linear(7, 2)).to(device, torch.float64)
    model = DistributedDataParallel(copy.deepcopy(alone))
    optimizers = [getattr(torch_ops.optim, kind)(each.parameters(), 0.1) for each in (alone, model)]
    for first, second in torch.randint(11, (3, 2, dist.get_world_size(), 4, 2), device=device):
        for ids in (first, second):
            alone(ids.flatten(0, 1)).square().mean().backward()
        with model.no_sync():
            model(first[dist.get_rank()]).square().mean().backward()
        model(second[dist.get_rank()]).square().mean().backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    torch.testing.assert_close(model.module.state_dict(), alone.state_dict())


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("kind", ["RowwiseAdagrad", "SparseAdam"])
def test_ranks_agree_with_one_process(ranks, kind, sparse):
    ranks.run(check_steps, kind, sparse)


class Checkpointed(torch.nn.Module):
    def __init__(self, reentrant):
        super().__init__()
        self.tables = torch_ops.nn.EmbeddingTables([(5, 2), (5, 2)])
        self.reentrant = reentrant

    def forward(self, gain, ids):
        return checkpoint(
            lambda g: (g * self.tables(ids)).sum(), gain, use_reentrant=self.reentrant
        )


def check_ignored_table(device, reentrant):
    model = Checkpointed(reentrant).to(device)
    DistributedDataParallel._set_params_and_buffers_to_ignore_for_model(model, ["tables.1.weight"])
    wrapped = DistributedDataParallel(model)
    _owner = torch_ops.optim.SGD(model.parameters())
    gain = torch.tensor(dist.get_rank() + 1.0, device=device, requires_grad=True)
    wrapped(gain, torch.zeros(1, 2, dtype=torch.int64, device=device)).backward()
    shared, own = (table.grad for table in model.parameters())
    assert (type(shared), is_waiting(own)) == (torch.Tensor, True)
    assert (shared[0, 0], own[0, 0]) == ((dist.get_world_size() + 1) / 2, gain)


@pytest.mark.parametrize("reentrant", [False, True])
def test_an_ignored_table_waits_also_under_checkpointing(ranks, reentrant):
    ranks.run(check_ignored_table, reentrant)
