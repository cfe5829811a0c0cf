"""Train a small DLRM-style click model, stock and on gpuops, and compare loss and time.

The MLPs and the width are those of DLRM on Criteo Terabyte. The data is synthetic: bags of 1 to 64
ids that follow Zipf's law, and clicks that depend on them. All is float32, with TF32 products.
"""

import argparse
import copy
import itertools
import math
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType

import torch
from torch import Tensor, nn
from torch.nn import functional

import torch_ops
from torch_ops.demo.timing import time_rounds

DENSE_FEATURES = 13
LARGEST_BAG = 64
# Of the MLPs and of the tables. With higher rates or more steps, SGD's loss jumps about and runs
# drift apart.
LEARNING_RATES = {"sgd": (0.2, 2.0), "adagrad": (0.0003, 0.002)}
PHASES = ("embedding forward", "the rest", "embedding backward", "optimizer")
PHASE_STEPS = 3
# A share of the fall in the loss. Sums are taken in another order, which training magnifies.
LOSS_TOLERANCE = 0.1


@dataclass(frozen=True)
class Sizes:
    table_rows: tuple[int, ...]
    width: int
    bottom_layers: tuple[int, ...]
    top_layers: tuple[int, ...]
    batch_size: int


FULL = Sizes(
    table_rows=(2_000_000, 1_000_000, 500_000, 200_000, 100_000, 50_000, 10_000, 1_000),
    width=64,
    bottom_layers=(512, 256),
    top_layers=(512, 512, 256),
    batch_size=65_536,  # MLPerf's. With much less, the host cannot keep a large GPU busy.
)
TINY = Sizes((2_000, 500), width=16, bottom_layers=(32,), top_layers=(32, 32), batch_size=256)


@dataclass(frozen=True)
class Batch:
    dense: Tensor
    # For each table, the ids and the offsets of a bag a sample.
    bags: list[tuple[Tensor, Tensor]]
    # The same ids and offsets with all the tables joined, as EmbeddingTables takes them.
    joined: tuple[Tensor, Tensor]
    clicks: Tensor


class ClickLog:
    """Draws batches. Each row has a hidden appeal, which a model has to learn."""

    def __init__(self, sizes: Sizes) -> None:
        self.batch_size = sizes.batch_size
        # For each table, the chance of a row or an earlier one, and each row's appeal.
        self.tables: list[tuple[Tensor, Tensor]] = []
        for rows in sizes.table_rows:
            # In float64: among millions of rows, a float32 running sum would lose the rare ones.
            chances = 1 / (torch.randperm(rows) + 1).double()
            chances /= chances.sum()
            appeals = torch.randn(rows, 1)
            # Centred, so that about half the samples are clicks.
            self.tables.append((chances.cumsum(0), appeals - chances.to(appeals.dtype) @ appeals))
        self.dense_effects = torch.randn(DENSE_FEATURES) / math.sqrt(DENSE_FEATURES)

    def draw(self) -> Batch:
        dense = torch.randn(self.batch_size, DENSE_FEATURES)
        logits = dense @ self.dense_effects
        bags, sizes = [], []
        for cumulative, appeals in self.tables:
            lengths = ((LARGEST_BAG + 1) ** torch.rand(self.batch_size)).long()  # Log-uniform.
            lengths.clamp_(max=LARGEST_BAG)
            points = torch.rand(int(lengths.sum()), dtype=torch.float64)
            ids = torch.searchsorted(cumulative[:-1], points)
            offsets = lengths.cumsum(0) - lengths
            appeal = functional.embedding_bag(ids, appeals, offsets, mode="sum").squeeze(1)
            logits += appeal / math.sqrt(2 * len(self.tables))
            bags.append((ids, offsets))
            sizes.append(lengths)
        bounds = functional.pad(torch.cat(sizes).cumsum(0), (1, 0))
        joined = torch.cat([ids for ids, _ in bags]).int(), bounds.int()
        return Batch(dense, bags, joined, clicks=torch.bernoulli(logits.sigmoid()))


class DLRM(nn.Module):
    tables: nn.Module
    pairs: Tensor

    def __init__(self, sizes: Sizes, sparse: bool) -> None:
        super().__init__()
        self.tables = nn.ModuleList(
            nn.EmbeddingBag(rows, sizes.width, mode="sum", sparse=sparse)
            for rows in sizes.table_rows
        )
        for weight in self.tables.parameters():
            nn.init.normal_(weight, std=0.01)
        vectors = len(sizes.table_rows) + 1
        first, second = torch.triu_indices(vectors, vectors, offset=1)
        self.register_buffer("pairs", first * vectors + second)
        self.bottom = mlp(DENSE_FEATURES, *sizes.bottom_layers, sizes.width)
        self.top = mlp(sizes.width + len(self.pairs), *sizes.top_layers, 1)

    def forward(self, batch: Batch) -> Tensor:
        return self.loss(batch, self.pool(batch))

    def pool(self, batch: Batch) -> list[Tensor]:
        if type(self.tables) is nn.ModuleList:
            return [table(*bags) for table, bags in zip(self.tables, batch.bags, strict=True)]
        return [self.tables(*batch.joined)]

    def loss(self, batch: Batch, pooled: Sequence[Tensor]) -> Tensor:
        dense = self.bottom(batch.dense).relu()
        vectors = torch.cat([dense, *pooled], dim=1).view(len(dense), -1, dense.shape[1])
        dots = (vectors @ vectors.mT).flatten(1).index_select(1, self.pairs)
        logits = self.top(torch.cat([dense, dots], dim=1)).squeeze(1)
        return functional.binary_cross_entropy_with_logits(logits, batch.clicks)


def mlp(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(widths):
        linear = nn.Linear(inputs, outputs)
        nn.init.xavier_normal_(linear.weight)  # As in DLRM.
        layers += [linear, nn.ReLU()]
    return nn.Sequential(*layers[:-1])


class Trainer:
    """A model with an optimizer from the package `optim`. Each step takes the next batch."""

    def __init__(
        self, model: DLRM, optim: ModuleType, optimizer: str, batches: Sequence[Batch]
    ) -> None:
        mlp_rate, table_rate = LEARNING_RATES[optimizer]
        groups = [
            {"params": [*model.bottom.parameters(), *model.top.parameters()], "lr": mlp_rate},
            {"params": list(model.tables.parameters()), "lr": table_rate},
        ]
        self.model = model
        self.optimizer = (optim.SGD if optimizer == "sgd" else optim.Adagrad)(groups)
        self.batches = batches
        self._coming = itertools.cycle(batches)

    def step(self) -> None:
        with tf32_products():
            self.model(next(self._coming)).backward()
        self._update()

    @torch.no_grad()
    def loss_on(self, batch: Batch) -> float:
        return float(self.model(batch))

    def phase_seconds(self) -> dict[str, float]:
        """The median time of each phase, over some more steps."""
        steps = [self._step_in_phases() for _ in range(PHASE_STEPS)]
        return {
            phase: statistics.median(marks[number + 1].since(marks[number]) for marks in steps)
            for number, phase in enumerate(PHASES)
        }

    def _step_in_phases(self) -> list["Mark"]:
        """A step with its backward cut in two at the tables, and a mark around each of PHASES."""
        batch = next(self._coming)
        on_gpu = batch.dense.is_cuda
        marks = [Mark(on_gpu)]
        pooled = self.model.pool(batch)
        marks.append(Mark(on_gpu))
        cut = [vectors.detach().requires_grad_() for vectors in pooled]
        with tf32_products():
            loss = self.model.loss(batch, cut)
            loss.backward()
        marks.append(Mark(on_gpu))
        torch.autograd.backward(pooled, [vectors.grad for vectors in cut])
        marks.append(Mark(on_gpu))
        self._update()
        return [*marks, Mark(on_gpu)]

    def _update(self) -> None:
        self.optimizer.step()
        self.optimizer.zero_grad()


class Mark:
    """A moment on the device's timeline. Making one does not wait for the GPU."""

    def __init__(self, on_gpu: bool) -> None:
        self.host_seconds = time.perf_counter()
        self.event = torch.cuda.Event(enable_timing=True) if on_gpu else None
        if self.event is not None:
            self.event.record()

    def since(self, earlier: "Mark") -> float:
        if self.event is None or earlier.event is None:
            return self.host_seconds - earlier.host_seconds
        self.event.synchronize()
        return float(earlier.event.elapsed_time(self.event)) / 1e3


@contextmanager
def tf32_products() -> Iterator[None]:
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def prepare(
    sizes: Sizes, sparse: bool, optimizer: str, steps: int, device: torch.device
) -> tuple[Trainer, Trainer, Batch]:
    """A stock and a gpuops trainer with the same weights and batches, and a held-out batch."""
    torch.manual_seed(0)
    with device:
        log = ClickLog(sizes)
        held_out, *batches = (log.draw() for _ in range(steps + 1))
        stock = DLRM(sizes, sparse)
    ours = copy.deepcopy(stock)
    ours.tables = torch_ops.nn.EmbeddingTables.from_bags(ours.tables.children())
    return (
        Trainer(stock, torch.optim, optimizer, batches),
        Trainer(ours, torch_ops.optim, optimizer, batches),
        held_out,
    )


def losses_agree(untrained: float, stock: float, ours: float) -> bool:
    return abs(ours - stock) <= LOSS_TOLERANCE * abs(untrained - stock)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="a toy model, for a CPU")
    parser.add_argument(
        "--gradients", choices=["sparse", "dense"], default="sparse", help="of the stock tables"
    )
    parser.add_argument("--optimizer", choices=list(LEARNING_RATES), default="sgd")
    parser.add_argument("--steps", type=int, default=40, help="training steps for each model")
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu"
    )
    options = parser.parse_args(argv)
    if options.steps < 2:
        parser.error("--steps must be at least 2, since the first is not timed")
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU; try --device cpu --tiny")
    device = torch.device(options.device)
    sizes = TINY if options.tiny else FULL
    print(
        f"{len(sizes.table_rows)} tables with {sum(sizes.table_rows):,} rows of {sizes.width}, "
        f"{sizes.batch_size:,} samples a step, {options.gradients} gradients, "
        f"{options.optimizer}, on {device}"
    )

    sparse = options.gradients == "sparse"
    stock, ours, held_out = prepare(sizes, sparse, options.optimizer, options.steps, device)
    untrained_loss = stock.loss_on(held_out)
    stock.step()
    ours.step()
    step_seconds = time_rounds([stock.step, ours.step], range(options.steps - 1), device)
    stock_loss, our_loss = stock.loss_on(held_out), ours.loss_on(held_out)
    print(
        f"  held-out loss:      {stock_loss:.5f} stock, {our_loss:.5f} gpuops "
        f"({untrained_loss:.5f} untrained)"
    )
    _print_times("whole step", *map(statistics.median, step_seconds))
    stock_phases, our_phases = stock.phase_seconds(), ours.phase_seconds()
    for phase in PHASES:
        _print_times(phase, stock_phases[phase], our_phases[phase])
    if not losses_agree(untrained_loss, stock_loss, our_loss):
        sys.exit(f"error: the losses differ by over {LOSS_TOLERANCE:.0%} of what training gained")


def _print_times(name: str, stock: float, ours: float) -> None:
    print(
        f"  {name + ':':<20}{stock * 1e3:.2f} ms stock, {ours * 1e3:.2f} ms gpuops "
        f"({stock / ours:.2f}x)"
    )


if __name__ == "__main__":
    main()
