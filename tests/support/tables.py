"""Layers of tables, and the loop of stock bags that says what they should give."""

import copy

import torch
from torch import nn

from torch_ops import optim
from torch_ops.nn import EmbeddingTables

SHAPES = [(7, 8), (300, 1), (20, 12)]
FEATURES = [0, 1, 2, 0]


class StockTables(nn.ModuleList):
    def __init__(self, layer, sparse=False):
        super().__init__(copy.deepcopy(list(layer)))
        self.features = layer.features or range(len(layer))
        for bag in self:
            bag.sparse, bag.include_last_offset = sparse, True

    def forward(self, indices, offsets=None, weights=None):
        if offsets is None:
            weights = None if weights is None else weights.t().flatten()
            offsets = torch.arange(indices.numel() + 1, device=indices.device)
            indices = indices.t().flatten()
        batch = (len(offsets) - 1) // len(self.features)
        pooled = []
        for feature, table in enumerate(self.features):
            bounds = offsets[feature * batch : (feature + 1) * batch + 1]
            own = slice(int(bounds[0]), int(bounds[-1]))
            own_weights = None if weights is None else weights[own]
            pooled.append(self[table](indices[own], bounds - bounds[0], own_weights))
        return torch.cat(pooled, 1)


class StockRowwiseAdagrad(torch.optim.Optimizer):
    def __init__(self, params, lr=1e-2):
        super().__init__(params, {"lr": lr})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for table in (p for p in group["params"] if p.grad is not None):
                grad, state = table.grad.to_dense().reshape(len(table), -1), self.state[table]
                state["sum"] = state.get("sum", 0) + grad.square().mean(1)
                table -= (group["lr"] * grad / (state["sum"][:, None].sqrt() + 1e-10)).view_as(
                    table
                )


NAMESAKES = {
    optim.SGD: torch.optim.SGD,
    optim.Adagrad: torch.optim.Adagrad,
    optim.RowwiseAdagrad: StockRowwiseAdagrad,
    optim.SparseAdam: torch.optim.SparseAdam,
}


def make_layer(device, dtype=torch.float32, mode="sum", shapes=SHAPES, features=FEATURES):
    return EmbeddingTables(shapes, mode, features=features, device=device, dtype=dtype)


def draw_bags(layer, batch=9, longest=4):
    features = layer.features or range(len(layer))
    lengths = torch.randint(longest + 1, (len(features), batch))
    ids = [
        torch.randint(layer[table].num_embeddings, (int(own.sum()),))
        for table, own in zip(features, lengths, strict=True)
    ]
    offsets = torch.cat([torch.zeros(1, dtype=torch.int64), lengths.flatten().cumsum(0)])
    device = layer[0].weight.device
    return torch.cat(ids).to(device), offsets.to(device)


def loss_of(layer, *bags):
    return (layer(*bags) + 1).sin().sum()


def dense_gradients(module):
    return [None if p.grad is None else p.grad.to_dense().clone() for p in module.parameters()]
