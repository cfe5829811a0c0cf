"""TorchRec's DLRM on one rank, with our sharder and its own. TorchRec is imported by a case."""

import functools
import gc
import importlib
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from benchmarks.checks import WrongResultError
from benchmarks.families.tables.fbgemm import FBGEMM
from benchmarks.families.tables.workloads import WORKLOADS, Workload
from benchmarks.rotation import over
from benchmarks.suite import OURS, Trial

CASES = [w for w in WORKLOADS if w.name in ("criteo-8k", "criteo-64k", "multi-hot-8k")]
BATCHES = 4
Step = Callable[[Any, Any, Any], Tensor]


def _whole(model: Any, optimizer: Any, batch: Any) -> Tensor:
    optimizer.zero_grad()
    loss: Tensor = model(batch)[0]
    loss.backward()
    optimizer.step()
    return loss.detach()


def _tables_alone(model: Any, _optimizer: Any, batch: Any) -> Tensor:
    tables = model.module.model.sparse_arch.embedding_bag_collection
    pooled: Tensor = tables(batch.sparse_features).values()
    pooled.backward(pooled.detach())
    return pooled.detach()


def _trial(step: Step, workload: Workload, device: torch.device) -> Trial:
    gc.collect()  # The last case's models hold themselves, and a third of the GPU.
    example = importlib.import_module("examples.torchrec_dlrm")
    planner = importlib.import_module("torchrec.distributed.planner.types")
    if device.type == "cuda":
        device = torch.device("cuda", torch.cuda.current_device())
    if not dist.is_initialized():
        backend = "nccl" if device.type == "cuda" else "gloo"
        store = dist.HashStore()  # type: ignore[attr-defined]
        dist.init_process_group(backend, store=store, rank=0, world_size=1)
    bag_sizes = [most for _, most in workload.bag_sizes]
    sizes = example.Sizes(workload.rows, bag_sizes, workload.width, workload.batch)
    batches = [batch.to(device) for batch in example.batches_of(sizes, BATCHES)]
    fastest = {
        "bounds_check_mode": planner.BoundsCheckMode.NONE,
        "embedding_table_index_type": torch.int32,
        "embedding_table_offset_type": torch.int32,
    }
    whole_tables = planner.ParameterConstraints(["table_wise"], ["fused"])
    constraints = {f"table_{i}": whole_tables for i in range(len(workload.rows))}

    @functools.cache
    def model_on(sharder: str) -> Any:
        return example.sharded_dlrm(sizes, example.SHARDERS[sharder](fastest), device, constraints)

    def run(sharder: str, batch: Any) -> Tensor:
        precision = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision("high")
        try:
            model, optimizer = model_on(sharder)
            return step(model, optimizer, batch)
        finally:
            torch.set_float32_matmul_precision(precision)

    def check() -> None:
        """The same seed gives both the same tables."""
        for batch in batches[:2]:
            ours, stock = run("gpuops", batch), run("stock", batch)
            if not torch.allclose(ours, stock, rtol=1e-3, atol=1e-4):
                raise WrongResultError("the result differs from that of TorchRec's sharder")

    sharders = {OURS: "gpuops", FBGEMM: "stock"}
    return Trial({n: over(batches, functools.partial(run, s)) for n, s in sharders.items()}, check)


whole_step = functools.partial(_trial, _whole)
tables_step = functools.partial(_trial, _tables_alone)
