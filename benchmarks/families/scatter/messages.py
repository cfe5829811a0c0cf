"""Weighted message passing, forward and backward, with the gradients of rows and weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

import torch_ops
from benchmarks.checks import check_close, sum_tolerance
from benchmarks.compiled import compiled
from benchmarks.families.scatter.workloads import Workload, draw_index, draw_normal
from benchmarks.precompile import compile_ahead
from benchmarks.rotation import input_set_count
from benchmarks.suite import COMPILE, EAGER, OURS, Trial

CUSPARSE = "cuSPARSE"
SPREAD = "spread"
HUB_EDGES = 1_000_000

Results = tuple[Tensor, ...]


@dataclass(frozen=True)
class Inputs:
    x: Tensor
    weight: Tensor
    source: Tensor
    target: Tensor
    grad: Tensor

    def step(self, forward: Callable[..., Tensor]) -> Results:
        # New leaves belong to the current stream, as a capture needs them to.
        x, weight = self.x.detach().requires_grad_(), self.weight.detach().requires_grad_()
        out = forward(x, weight, self.source, self.target)
        return out.detach(), *torch.autograd.grad(out, (x, weight), self.grad)

    def mapped(self, function: Callable[[Tensor], Tensor]) -> "Inputs":
        x, weight, grad = map(function, (self.x, self.weight, self.grad))
        return Inputs(x, weight, self.source, self.target, grad)


def make_inputs(workload: Workload, device: torch.device, seed: int = 0) -> Inputs:
    generator = torch.Generator(device).manual_seed(seed)
    heads = [workload.heads] if workload.heads else []
    shape = [workload.rows, *heads, workload.width // (workload.heads or 1)]
    return Inputs(
        x=draw_normal(workload, generator, *shape),
        weight=draw_normal(workload, generator, workload.ids, *heads),
        source=draw_index(workload, generator),
        target=draw_index(workload, generator),
        grad=draw_normal(workload, generator, *shape),
    )


def with_messages(x: Tensor, weight: Tensor, source: Tensor, target: Tensor) -> Tensor:
    return torch.zeros_like(x).index_add_(0, target, x.index_select(0, source) * weight[..., None])


def from_edges(x: Tensor, weight: Tensor, source: Tensor, target: Tensor) -> Tensor:
    return torch_ops.propagate(x, source, target, len(x), weight=weight)


def on_graph(inputs: Inputs) -> Callable[[], Results]:
    graph = torch_ops.Graph(inputs.source, inputs.target, len(inputs.x), len(inputs.x))
    return partial(inputs.step, lambda x, weight, *_: graph.propagate(x, weight=weight))


def _csr(rows: Tensor, columns: Tensor, values: Tensor, size: int) -> Tensor:
    order = (rows * size + columns).argsort()
    starts = torch.searchsorted(rows[order], torch.arange(size + 1, device=rows.device))
    return torch.sparse_csr_tensor(starts.int(), columns[order].int(), values[order], (size, size))


def on_csr(inputs: Inputs) -> Callable[[], Results]:
    """cuSPARSE at its best: each head's matrix and its transpose already hold the weights.

    PyTorch has its sampled product in float32 only, so that gets float32 copies, made beforehand.
    """
    size, edges = len(inputs.x), len(inputs.source)
    heads = []
    for head, weight in enumerate(inputs.weight.view(edges, -1).T):
        x, grad = (
            rows.view(size, -1, rows.shape[-1])[:, head].contiguous()
            for rows in (inputs.x, inputs.grad)
        )
        matrix = _csr(inputs.target, inputs.source, weight, size)
        transpose = _csr(inputs.source, inputs.target, weight, size)
        heads.append(((matrix, x), (transpose, grad), (matrix.float(), grad.float(), x.float().T)))

    def step() -> Results:
        return tuple(
            result
            for forward, backward, sampled in heads
            for result in (
                torch.mm(*forward),
                torch.mm(*backward),
                torch.sparse.sampled_addmm(*sampled, beta=0),
            )
        )

    return step


def check_step(actual: Results, inputs: Inputs) -> None:
    exact = inputs.mapped(Tensor.double).step(with_messages)
    magnitudes = inputs.mapped(lambda values: values.double().abs()).step(with_messages)
    for result, wanted, magnitude in zip(actual, exact, magnitudes, strict=True):
        dtype = inputs.x.dtype
        check_close(result, wanted, dtype, sum_tolerance(wanted, magnitude, dtype))


def step(is_prebuilt: bool, workload: Workload, device: torch.device) -> Trial:
    edge_bytes = 16 + 2 * (workload.heads or 1) * workload.dtype.itemsize
    floor_bytes = 4 * workload.rows * workload.row_bytes + workload.ids * edge_bytes
    sets = [make_inputs(workload, device, i) for i in range(input_set_count(floor_bytes, device))]
    forwards: dict[str, Callable[..., Tensor]] = {
        OURS: from_edges,
        EAGER: with_messages,
        COMPILE: compiled(with_messages),
    }
    contenders: dict[str, list[Callable[[], Results]]] = {
        name: [partial(inputs.step, forward) for inputs in sets]
        for name, forward in forwards.items()
    }
    if is_prebuilt:
        contenders |= {OURS: [*map(on_graph, sets)], CUSPARSE: [*map(on_csr, sets)]}
    return Trial(contenders, lambda: check_step(contenders[OURS][0](), sets[0]), floor_bytes)


def into_a_hub(workload: Workload, device: torch.device) -> Trial:
    """A million of the edges enter one node, or else are spread like the others."""
    spread = make_inputs(replace(workload, exponent=0), device)
    moved = torch.randperm(workload.ids, device=device)[:HUB_EDGES]
    hub = replace(spread, target=spread.target.index_fill(0, moved, 0))
    contenders = {OURS: [partial(hub.step, from_edges)], SPREAD: [partial(spread.step, from_edges)]}
    return Trial(contenders, lambda: check_step(hub.step(from_edges), hub))


def precompile(workload: Workload, device: torch.device) -> None:
    inputs = make_inputs(workload, device)
    leaves = inputs.x.requires_grad_(), inputs.weight.requires_grad_()
    compile_ahead(with_messages, *leaves, inputs.source, inputs.target)
