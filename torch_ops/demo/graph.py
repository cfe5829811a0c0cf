"""A small graph network in plain PyTorch, trained without and with `torch_ops.enable()`."""

import contextlib
import statistics
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

import torch_ops
from torch_ops.demo.speed_up import MIN_ROUNDS, describe_speed_up
from torch_ops.demo.timing import time_rounds

NODES = {"cpu": 2_000, "cuda": 100_000}
EDGES_PER_NODE = 16
WIDTHS = (64, 128, 128, 16)


class GraphNetwork(nn.Module):
    """Each layer adds the mean of a node's neighbours to the node. Nothing here knows gpuops."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*ends) for ends in pairwise(WIDTHS))

    def forward(self, x: Tensor, source: Tensor, target: Tensor, degrees: Tensor) -> Tensor:
        for depth, layer in enumerate(self.layers):
            x = layer(x.relu() if depth else x)
            x = x + torch.zeros_like(x).index_add_(0, target, x.index_select(0, source)) / degrees
        return x


class _Contender:
    """Repeats one step from the same weights, so any difference comes from the order of sums."""

    def __init__(self, step: Callable[[], Tensor], setting: Callable[[], Any]) -> None:
        self._step = step
        self._setting = setting
        self.gradients: list[Tensor] = []

    def __call__(self) -> None:
        with self._setting():
            self.gradients.append(self._step())

    def different_results(self) -> int:
        return len(torch.stack(self.gradients).unique(dim=0))


def compare_graph_steps(device: torch.device) -> str:
    torch.manual_seed(0)
    nodes = NODES[device.type]
    popularity = (torch.randperm(nodes) + 1.0) ** -0.7
    edges = torch.multinomial(popularity, 2 * nodes * EDGES_PER_NODE, replacement=True)
    source, target = edges.to(device).view(2, -1)
    degrees = target.bincount(minlength=nodes).clamp(min=1)[:, None]
    features = torch.randn(nodes, WIDTHS[0], device=device)
    model = GraphNetwork().to(device)

    def step() -> Tensor:
        loss = model(features, source, target, degrees).square().mean()
        return torch.cat(
            [each.flatten() for each in torch.autograd.grad(loss, [*model.parameters()])]
        )

    contenders = [_Contender(step, contextlib.nullcontext), _Contender(step, torch_ops.enable)]
    stock, enabled = (
        seconds[1:] for seconds in time_rounds(contenders, range(MIN_ROUNDS + 1), device)
    )
    times = (f"{statistics.median(seconds) * 1e3:.2f} ms" for seconds in (stock, enabled))
    rows = [
        ["", "PyTorch", "with enable()", "speed-up"],
        ["forward and backward", *times, describe_speed_up(stock, enabled)[0]],
        [
            f"different gradients in {MIN_ROUNDS + 1} runs",
            *(str(each.different_results()) for each in contenders),
            "",
        ],
    ]
    lines = [f"{label:<32}{a:>10}{b:>16}{c:>15}".rstrip() for label, a, b, c in rows]
    heading = f"graph:    {len(WIDTHS) - 1} layers on {nodes:,} nodes and {len(source):,} edges"
    if device.type == "cpu":
        lines.append("On the CPU these sums repeat anyway. The gains are on a GPU.")
    return "\n".join([heading, "", *lines])
