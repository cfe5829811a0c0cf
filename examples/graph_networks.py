"""Trains three graph networks on gpuops, beside PyTorch Geometric's with the same weights.

    pip install torch_geometric
    python -m examples.graph_networks [--model gcn] [--steps 20] [--small]

The graph is generated. A node's class shows faintly in its features, and most edges join two nodes
of one class, so a model must pass messages to do well.
"""

import argparse
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn

import torch_ops
from examples.graph_layers import GAT, GCN, SAGE, gcn_weights

MODELS = ("gcn", "sage", "gat")
HEADS = 4


@dataclass(frozen=True)
class Sizes:
    nodes: int
    edges: int
    features: int
    hidden: int
    classes: int


# Those of the ogbn-arxiv citation graph, with its edges both ways.
CITATIONS = Sizes(nodes=169_343, edges=2_332_486, features=128, hidden=256, classes=40)
SMALL = Sizes(nodes=2_000, edges=20_000, features=16, hidden=32, classes=8)


@dataclass(frozen=True)
class Data:
    features: Tensor
    labels: Tensor
    edge_index: Tensor  # With one loop at every node.


def generate(sizes: Sizes, device: torch.device) -> Data:
    torch.manual_seed(0)
    nodes = torch.arange(sizes.nodes)
    popularity = (torch.randperm(sizes.nodes) + 1.0) ** -0.7
    source, target = torch.multinomial(popularity, 2 * sizes.edges, replacement=True).view(2, -1)
    # A node's class is its number modulo the classes.
    in_class = (source - source % sizes.classes + target % sizes.classes) % sizes.nodes
    source = torch.where(torch.rand(sizes.edges) < 0.7, in_class, source)
    edges = torch.stack([source, target])[:, source != target]
    labels = nodes % sizes.classes
    centres = torch.randn(sizes.classes, sizes.features) / sizes.features**0.5
    features = centres[labels] + torch.randn(sizes.nodes, sizes.features)
    edge_index = torch.cat([edges, nodes.expand(2, -1)], 1)
    return Data(features.to(device), labels.to(device), edge_index.to(device))


class Network(nn.Module):
    """Layers with a ReLU between them. Each layer also gets `edges`."""

    def __init__(self, layers: Sequence[nn.Module]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor, *edges: object) -> Tensor:
        for depth, layer in enumerate(self.layers):
            x = layer(x.relu() if depth else x, *edges)
        return x


def layer_pair(model: str, inputs: int, outputs: int) -> tuple[nn.Module, nn.Module]:
    """PyG's layer and ours. Both find the loops in the edges, and GCN's weights computed."""
    if model == "gcn":
        return pyg.GCNConv(inputs, outputs, cached=True), GCN(inputs, outputs)
    if model == "sage":
        return pyg.SAGEConv(inputs, outputs), SAGE(inputs, outputs)
    width = outputs // HEADS
    return pyg.GATConv(inputs, width, HEADS, add_self_loops=False), GAT(inputs, width, HEADS)


class Trainer:
    def __init__(self, network: Network, data: Data, *edges: object) -> None:
        self.network = network.to(data.features.device)
        self.data = data
        self.edges = edges
        self.optimizer = torch.optim.Adam(self.network.parameters(), lr=0.01)

    def step(self) -> Tensor:
        self.optimizer.zero_grad()
        scores = self.network(self.data.features, *self.edges).log_softmax(1)
        # The mean in `cross_entropy` runs in a single block, which would take a tenth of our step.
        loss: Tensor = nn.functional.nll_loss(scores, self.data.labels, reduction="none").mean()
        loss.backward()
        self.optimizer.step()
        return loss.detach()


def prepare(model: str, sizes: Sizes, device: torch.device) -> tuple[Trainer, Trainer]:
    """PyG's trainer and ours, with the same weights."""
    data = generate(sizes, device)
    widths = [sizes.features, sizes.hidden, sizes.hidden, sizes.classes]
    pairs = [layer_pair(model, *ends) for ends in pairwise(widths)]
    theirs, ours = map(Network, zip(*pairs, strict=True))
    ours.load_state_dict(theirs.state_dict())

    source, target = data.edge_index
    graph = torch_ops.Graph(source, target, sizes.nodes, sizes.nodes)
    edges = (graph, gcn_weights(graph)) if model == "gcn" else (graph,)
    return Trainer(theirs, data, data.edge_index), Trainer(ours, data, *edges)


def train(name: str, trainer: Trainer, steps: int) -> None:
    on_gpu = trainer.data.features.is_cuda
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    losses, seconds = [], []
    for _ in range(steps):
        start = time.perf_counter()
        losses.append(trainer.step().item())
        seconds.append(time.perf_counter() - start)
    memory = f", {torch.cuda.max_memory_allocated() / 1e9:.2f} GB at most" if on_gpu else ""
    print(
        f"{name:>12}: loss {losses[0]:.4f} to {losses[-1]:.4f}, "
        f"{statistics.median(seconds) * 1e3:.1f} ms a step{memory}"
    )


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", choices=MODELS, help="default: each in turn")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--small", action="store_true", help="the default without a GPU")
    options = parser.parse_args(argv)
    if options.steps < 1:
        parser.error("--steps must be at least 1")
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    sizes = SMALL if options.small or device.type == "cpu" else CITATIONS
    for model in [options.model] if options.model else MODELS:
        theirs, ours = prepare(model, sizes, device)
        train(f"{model} PyG", theirs, options.steps)
        train(f"{model} gpuops", ours, options.steps)


if __name__ == "__main__":
    main()
