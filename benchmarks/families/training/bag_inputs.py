"""An embedding workload's ids, cut into bags, and the bytes that pooling them must move."""

from dataclasses import dataclass

import torch
from torch import Tensor

from benchmarks.families.embedding.inputs import draw_ids
from benchmarks.families.embedding.workloads import Workload

LARGEST_BAG = 64


@dataclass(frozen=True)
class Pooling:
    """The options of `nn.EmbeddingBag` that a suite varies."""

    mode: str
    # With per-sample weights, which need no gradient.
    weighted: bool = False
    sparse: bool = False


@dataclass(frozen=True)
class Bags:
    """One input set."""

    workload: Workload
    pooling: Pooling
    ids: Tensor
    offsets: Tensor
    sample_weights: Tensor | None
    grad: Tensor
    table: Tensor


def make_bags(workload: Workload, pooling: Pooling, device: torch.device, seed: int = 0) -> Bags:
    generator = torch.Generator(device).manual_seed(seed)

    def normal(*shape: int) -> Tensor:
        return torch.randn(shape, dtype=workload.dtype, device=device, generator=generator)

    offsets = draw_offsets(workload.ids, generator)
    return Bags(
        workload,
        pooling,
        draw_ids(workload, generator),
        offsets,
        sample_weights=normal(workload.ids) if pooling.weighted else None,
        grad=normal(len(offsets), workload.dim),
        table=normal(workload.rows, workload.dim),
    )


def draw_offsets(ids: int, generator: torch.Generator) -> Tensor:
    """Cuts `ids` into bags with log-uniform sizes from 1 to LARGEST_BAG: 15 on average."""
    exponents = torch.rand(ids, device=generator.device, generator=generator)
    sizes = torch.pow(LARGEST_BAG + 1, exponents).long().clamp_(max=LARGEST_BAG)
    starts = sizes.cumsum(0) - sizes
    return starts[starts < ids]


def forward_bytes(bags: Bags) -> int:
    """Reads the bags and each row that is hit; writes a row for each bag."""
    return _bag_bytes(bags) + len(torch.unique(bags.ids)) * bags.workload.row_bytes


def step_bytes(bags: Bags) -> int:
    """The forward's; then reads the bags and their gradients, and writes the whole table."""
    return forward_bytes(bags) + _bag_bytes(bags) + bags.table.nbytes


def _bag_bytes(bags: Bags) -> int:
    tensors = (bags.ids, bags.offsets, bags.sample_weights, bags.grad)
    return sum(tensor.nbytes for tensor in tensors if tensor is not None)
