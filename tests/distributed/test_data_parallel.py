"""DDP and FSDP2 give the gradients of one process, whether or not they are added in place."""

import contextlib
import copy

import pytest
import torch
import torch.distributed as dist
from distributed.observe import Calls, mesh_of
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor
from torch.nn.parallel import DistributedDataParallel

import torch_ops

pytestmark = pytest.mark.torch_internals

DENSE = ["embedding_backward", "embedding_bag_backward"]
IN_PLACE = ["embedding_accumulate_", "embedding_bag_accumulate_"]
MICRO_BATCHES = 3


class Model(torch.nn.Module):
    def __init__(self, has_unused_table):
        super().__init__()
        self.words = torch.nn.Embedding(11, 7, padding_idx=2)
        self.bags = torch.nn.EmbeddingBag(11, 7)
        self.head = torch.nn.Linear(7, 3)
        self.unused = torch.nn.Embedding(5, 7) if has_unused_table else None

    def forward(self, ids):
        return self.head(self.words(ids).sum(1) * self.bags(ids)).square().mean()


def make_models(device, accumulate_into, has_unused_table=False):
    reference = Model(has_unused_table).to(device)
    model = copy.deepcopy(reference)
    torch_ops.patch(model, accumulate_into=accumulate_into)
    return reference, model


def check_step(device, reference, model, syncing, in_place):
    """One step of micro-batches, of which those that `in_place` marks must take that path."""
    batches = torch.randint(11, (MICRO_BATCHES, dist.get_world_size(), 4, 3), device=device)
    for number, (ids, adds) in enumerate(zip(batches, in_place, strict=True), start=1):
        reference(ids.flatten(0, 1)).backward()
        with syncing(number == MICRO_BATCHES):
            loss = model(ids[dist.get_rank()])
            with Calls() as calls:
                loss.backward()
        assert sorted(calls.ours) == (IN_PLACE if adds else DENSE), (number, calls.ours)
    for ours, theirs in zip(model.parameters(), reference.parameters(), strict=True):
        grad = ours.grad.full_tensor() if isinstance(ours.grad, DTensor) else ours.grad
        torch.testing.assert_close(grad, theirs.grad)


def check_ddp(device, accumulate_into, bucket_view, find_unused, no_sync):
    reference, model = make_models(device, accumulate_into, find_unused)
    model = DistributedDataParallel(
        model, gradient_as_bucket_view=bucket_view, find_unused_parameters=find_unused
    )

    def syncing(is_last):
        return model.no_sync() if no_sync and not is_last else contextlib.nullcontext()

    adds = accumulate_into is not None
    for set_to_none in (True, False, False, True):  # DDP rebuilds its buckets after the first step.
        reference.zero_grad(set_to_none)
        model.zero_grad(set_to_none)
        check_step(device, reference, model, syncing, [adds and not set_to_none, adds, adds])


@pytest.mark.parametrize("accumulate_into", [None, "grad"])
@pytest.mark.parametrize("bucket_view", [False, True], ids=["copies", "views"])
@pytest.mark.parametrize("find_unused", [False, True], ids=["all_used", "find_unused"])
@pytest.mark.parametrize("no_sync", [False, True], ids=["sync", "no_sync"])
def test_ddp(ranks, accumulate_into, bucket_view, find_unused, no_sync):
    ranks.run(check_ddp, accumulate_into, bucket_view, find_unused, no_sync)


def check_fsdp2(device, accumulate_into, no_sync):
    reference, model = make_models(device, accumulate_into)
    for module in (model.words, model.bags, model):
        fully_shard(module, mesh=mesh_of(device))

    def syncing(is_last):
        model.set_requires_gradient_sync(is_last or not no_sync)
        return contextlib.nullcontext()

    adds = accumulate_into is not None and no_sync  # Each reduce-scatter clears .grad.
    for _ in range(2):
        reference.zero_grad(set_to_none=False)
        model.zero_grad(set_to_none=False)
        check_step(device, reference, model, syncing, [False, adds, adds])


@pytest.mark.parametrize("accumulate_into", [None, "grad"])
@pytest.mark.parametrize("no_sync", [False, True], ids=["sync", "no_sync"])
def test_fsdp2(ranks, accumulate_into, no_sync):
    ranks.run(check_fsdp2, accumulate_into, no_sync)
