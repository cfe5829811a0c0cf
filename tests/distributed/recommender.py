"""A small TorchRec model, its batches, and the ways to shard it."""

import torch
import torch.distributed as dist
import torchrec
from torch import nn
from torch.distributed.optim import _apply_optimizer_in_backward
from torchrec import EmbeddingBagConfig, KeyedJaggedTensor, PoolingType
from torchrec.distributed import DistributedModelParallel
from torchrec.distributed.embeddingbag import EmbeddingBagCollectionSharder as Stock
from torchrec.distributed.planner import EmbeddingShardingPlanner, ParameterConstraints, Topology
from torchrec.optim.keyed import CombinedOptimizer, KeyedOptimizerWrapper
from torchrec.optim.optimizers import in_backward_optimizer_filter

from torch_ops.torchrec import EmbeddingBagCollectionSharder as Ours

__all__ = ["Ours", "Stock"]

# "item" and "history" share a table, and "item" also has a second one.
TABLES = {
    "users": (50, 16, ["user"], PoolingType.SUM),
    "goods": (37, 32, ["item", "history"], PoolingType.MEAN),
    "brands": (37, 8, ["item"], PoolingType.SUM),
    "tags": (1, 8, ["tag"], PoolingType.MEAN),
}
# In another order than the tables', and with one that no table has.
ROWS = {"tag": 1, "history": 37, "unused": 5, "user": 50, "item": 37}
BATCH = 6
OPTIMIZERS = {
    "sgd": torch.optim.SGD,
    "adagrad": torch.optim.Adagrad,
    "rowwise": torchrec.optim.RowWiseAdagrad,
    "adam": torch.optim.Adam,
}


def collection(device="cpu", weighted=False, means=True, **options):
    configs = [
        EmbeddingBagConfig(
            rows, width, name, feature_names=list(features),
            pooling=pooling if means else PoolingType.SUM, **options,
        )
        for name, (rows, width, features, pooling) in TABLES.items()
    ]  # fmt: skip
    return torchrec.EmbeddingBagCollection(configs, weighted, torch.device(device))


class Model(nn.Module):
    def __init__(self, tables):
        super().__init__()
        self.tables = tables
        self.head = nn.Linear(96, 1)

    def forward(self, features):
        pooled = self.tables(features).to_dict()
        joined = torch.cat([pooled[name] for name in sorted(pooled)], 1)
        return self.head(joined.float()).sub(1).square().mean(), joined.detach()


def batch_of(step, rank, device, weighted=False, variable=None):
    """A variable batch has sizes that differ "by feature", or also "by rank"."""
    random = torch.Generator().manual_seed(100 * step + rank)
    shift = rank if variable == "by rank" else 0
    sizes = [2 + (i + shift) % 3 if variable else BATCH for i in range(len(ROWS))]
    lengths = [torch.randint(4, (size,), generator=random) for size in sizes]
    ids = torch.cat([
        torch.randint(rows, (int(own.sum()),), generator=random)
        for rows, own in zip(ROWS.values(), lengths, strict=True)
    ])  # fmt: skip
    weights = torch.rand(len(ids), generator=random) + 0.5 if weighted else None
    deduplicated = {}
    if variable:
        samples = torch.stack([torch.randint(size, (BATCH,), generator=random) for size in sizes])
        deduplicated = {
            "stride_per_key_per_rank": [[size] for size in sizes],
            "inverse_indices": (list(ROWS), samples),
        }
    features = KeyedJaggedTensor(list(ROWS), ids, weights, torch.cat(lengths), **deduplicated)
    return features.to(torch.device(device))


def plan_of(model, sharder, kinds, device, **constraints):
    """`kinds` is the sharding of all the tables, or a list with that of each."""
    kinds = [kinds] * len(TABLES) if isinstance(kinds, str) else kinds
    planner = EmbeddingShardingPlanner(
        Topology(dist.get_world_size() if dist.is_initialized() else 2, device),
        constraints={
            name: ParameterConstraints(sharding_types=[kind], min_partition=8, **constraints)
            for name, kind in zip(TABLES, kinds, strict=True)
        },
    )
    return planner.plan(model, [sharder])


def initial_state():
    torch.manual_seed(1)
    return Model(collection()).state_dict()


class Run:
    """A sharded model with its optimizers, as TorchRec's tutorials build them."""

    def __init__(self, sharder, kinds, device, optimizer="rowwise", plan=None, **options):
        model = Model(collection("meta", **options))
        if optimizer:
            _apply_optimizer_in_backward(
                OPTIMIZERS[optimizer], model.tables.parameters(), {"lr": 0.1}
            )
        plan = plan(model) if plan else plan_of(model, sharder, kinds, device)
        self.device, self.weighted = device, options.get("weighted", False)
        place = torch.device(device, 0) if device == "cuda" else torch.device(device)
        self.model = DistributedModelParallel(model, device=place, plan=plan, sharders=[sharder])
        self.model.load_state_dict(initial_state())
        dense = dict(in_backward_optimizer_filter(self.model.named_parameters()))
        rest = KeyedOptimizerWrapper(dense, lambda params: torch.optim.SGD(params, 0.1))
        self.optimizer = CombinedOptimizer([self.model.fused_optimizer, rest])

    def train(self, steps, **batch):
        outputs = []
        for step in steps:
            self.optimizer.zero_grad()
            loss, pooled = self.model(
                batch_of(step, dist.get_rank(), self.device, self.weighted, **batch)
            )
            loss.backward()
            self.optimizer.step()
            outputs.append(pooled)
        return outputs

    def state(self):
        return {"model": self.model.state_dict(), "optimizer": self.optimizer.state_dict()}


def gathered(state):
    """A nested state with every sharded tensor whole, on every rank."""
    pieces = [None] * dist.get_world_size()
    dist.all_gather_object(pieces, list(_local_pieces(state, ())))
    whole = {}
    for key, shape, offsets, tensor in (piece for of_rank in pieces for piece in of_rank):
        target = whole.setdefault(key, torch.full(shape, torch.nan, dtype=tensor.dtype))
        target[tuple(slice(o, o + n) for o, n in zip(offsets, tensor.shape, strict=True))] = tensor
    return whole


def _local_pieces(state, path):
    if isinstance(state, dict):
        for key, value in state.items():
            yield from _local_pieces(value, (*path, key))
    elif hasattr(state, "local_shards"):
        for shard in state.local_shards():
            tensor = shard.tensor.detach().cpu().clone()
            yield "/".join(path), state.size(), shard.metadata.shard_offsets, tensor
    elif isinstance(state, torch.Tensor):
        yield "/".join(path), state.shape, [0] * state.dim(), state.detach().cpu().clone()
