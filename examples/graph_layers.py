"""GCN, GraphSAGE and GAT layers on a `torch_ops.Graph`.

Each has the parameters of its namesake in PyTorch Geometric, so a state dict loads into either.
"""

import torch
from torch import Tensor, nn

import torch_ops


class GCN(nn.Module):
    """`weight` is the edges' normalisation, from `gcn_weights`."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.lin = nn.Linear(inputs, outputs, bias=False)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor, graph: torch_ops.Graph, weight: Tensor) -> Tensor:
        return graph.propagate(self.lin(x), weight=weight) + self.bias


def gcn_weights(graph: torch_ops.Graph) -> Tensor:
    """The graph must have a loop at every node."""
    scale = graph.scatter(torch.ones(graph.num_edges, device=graph.device)).rsqrt()
    return graph.at_sources(scale) * graph.at_targets(scale)


class SAGE(nn.Module):
    def __init__(self, inputs: int, outputs: int, reduce: str = "mean") -> None:
        super().__init__()
        self.reduce = reduce
        self.lin_l = nn.Linear(inputs, outputs)
        self.lin_r = nn.Linear(inputs, outputs, bias=False)

    def forward(self, x: Tensor, graph: torch_ops.Graph) -> Tensor:
        out: Tensor = self.lin_l(graph.propagate(x, self.reduce)) + self.lin_r(x)
        return out


class GAT(nn.Module):
    def __init__(self, inputs: int, width: int, heads: int) -> None:
        super().__init__()
        self.lin = nn.Linear(inputs, heads * width, bias=False)
        self.att_src = nn.Parameter(torch.randn(1, heads, width) / width**0.5)
        self.att_dst = nn.Parameter(torch.randn(1, heads, width) / width**0.5)
        self.bias = nn.Parameter(torch.zeros(heads * width))

    def forward(self, x: Tensor, graph: torch_ops.Graph) -> Tensor:
        x = self.lin(x).unflatten(1, self.att_src.shape[1:])
        scores = graph.at_sources((x * self.att_src).sum(-1))
        scores = scores + graph.at_targets((x * self.att_dst).sum(-1))
        attention = graph.softmax(nn.functional.leaky_relu(scores, 0.2))
        return graph.propagate(x, weight=attention).flatten(1) + self.bias
