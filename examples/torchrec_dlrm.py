"""Train TorchRec's own DLRM, with its planner and its pipeline, on the gpuops sharder.

    torchrun --standalone --nproc-per-node 2 -m examples.torchrec_dlrm --tiny

`--sharder stock` runs the same program on FBGEMM. The data is synthetic: ids that roughly follow
Zipf's law, and clicks that depend on them.
"""

import argparse
import itertools
import os
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
import torchrec
from torchrec.datasets.utils import Batch
from torchrec.distributed import DistributedModelParallel, TrainPipelineSparseDist
from torchrec.distributed.embeddingbag import EmbeddingBagCollectionSharder
from torchrec.distributed.planner import EmbeddingShardingPlanner, Topology
from torchrec.models.dlrm import DLRM, DLRMTrain
from torchrec.optim.apply_optimizer_in_backward import apply_optimizer_in_backward
from torchrec.optim.keyed import CombinedOptimizer, KeyedOptimizerWrapper
from torchrec.optim.optimizers import in_backward_optimizer_filter

import torch_ops.torchrec

SHARDERS = {
    "gpuops": torch_ops.torchrec.EmbeddingBagCollectionSharder,
    "stock": EmbeddingBagCollectionSharder,
}
DENSE_FEATURES = 13
BATCHES = 8


@dataclass(frozen=True)
class Sizes:
    rows: Sequence[int]
    bag_sizes: Sequence[int]
    width: int
    batch: int  # of each rank
    bottom_layers: Sequence[int] = (512, 256)
    top_layers: Sequence[int] = (1024, 1024, 512, 256)


FULL = Sizes([4_000_000, 1_000_000, 100_000, 10_000] * 4, [1, 20, 5, 1] * 4, 128, 8192)
TINY = Sizes([2000, 500, 20], [1, 4, 2], 16, 256, (32,), (32,))


def batches_of(sizes: Sizes, count: int) -> list[Batch]:
    """This rank's batches, on the CPU. A sample is clicked if its last id is even."""
    generator = torch.Generator().manual_seed(dist.get_rank())
    keys = [f"feature_{number}" for number in range(len(sizes.rows))]
    lengths = torch.tensor(sizes.bag_sizes, dtype=torch.int32).repeat_interleave(sizes.batch)
    batches = []
    for _ in range(count):
        ids = [
            (rows ** torch.rand(sizes.batch, size, generator=generator)).int() % rows
            for rows, size in zip(sizes.rows, sizes.bag_sizes, strict=True)
        ]
        values = torch.cat([own.flatten() for own in ids])
        features = torchrec.KeyedJaggedTensor(keys, values, lengths=lengths)
        dense = torch.randn(sizes.batch, DENSE_FEATURES, generator=generator)
        batches.append(Batch(dense, features, ids[-1][:, -1] % 2 == 0))
    return batches


def sharded_dlrm(
    sizes: Sizes, sharder: Any, device: torch.device, constraints: Any = None
) -> tuple[DistributedModelParallel, CombinedOptimizer]:
    torch.manual_seed(0)
    tables = [
        torchrec.EmbeddingBagConfig(rows, sizes.width, f"table_{i}", feature_names=[f"feature_{i}"])
        for i, rows in enumerate(sizes.rows)
    ]
    collection = torchrec.EmbeddingBagCollection(tables, device=torch.device("meta"))
    layers = [*sizes.bottom_layers, sizes.width], [*sizes.top_layers, 1]
    model = DLRMTrain(DLRM(collection, DENSE_FEATURES, *layers, dense_device=device))
    apply_optimizer_in_backward(
        torchrec.optim.RowWiseAdagrad, collection.parameters(), {"lr": 0.05}
    )

    topology = Topology(dist.get_world_size(), device.type)
    planner = EmbeddingShardingPlanner(topology, sizes.batch, constraints=constraints)
    plan = planner.collective_plan(model, [sharder], dist.group.WORLD)
    sharded = DistributedModelParallel(model, device=device, plan=plan, sharders=[sharder])

    rest = dict(in_backward_optimizer_filter(sharded.named_parameters()))
    dense = KeyedOptimizerWrapper(rest, lambda parameters: torch.optim.Adam(parameters, 0.003))
    return sharded, CombinedOptimizer([sharded.fused_optimizer, dense])


def train(sizes: Sizes, sharder: Any, device: torch.device, steps: int) -> None:
    model, optimizer = sharded_dlrm(sizes, sharder, device)
    pipeline = TrainPipelineSparseDist(model, optimizer, device)
    batches = batches_of(sizes, BATCHES)
    if device.type == "cuda":
        batches = [batch.pin_memory() for batch in batches]
    data = itertools.cycle(batches)
    losses, times = [], [time.perf_counter()]
    for _ in range(steps):
        losses.append(float(pipeline.progress(data)[0]))
        times.append(time.perf_counter())
    if dist.get_rank() == 0:
        step_ms = 1e3 * statistics.median(b - a for a, b in itertools.pairwise(times))
        print(f"The loss went from {losses[0]:.5f} to {losses[-1]:.5f} in {steps} steps.")
        print(f"A step took {step_ms:.2f} ms on {dist.get_world_size()} x {device.type}.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sharder", choices=SHARDERS, default="gpuops")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--tiny", action="store_true", help="a model small enough for a CPU")
    options = parser.parse_args()
    if "LOCAL_RANK" not in os.environ or options.steps < 1:
        parser.error("start it with torchrun, and for at least one step")

    device = torch.device(options.device)
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
        torch.set_float32_matmul_precision("high")
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    train(TINY if options.tiny else FULL, SHARDERS[options.sharder](), device, options.steps)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
