"""A small model on the modules and the reductions, and a training loop to compare its forms by."""

import torch
from torch import nn

import torch_ops

WORDS, WIDTH, CLASSES = 23, 8, 5
DYNAMIC_SHAPES = ({0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC},)


class Classifier(nn.Module):
    """Gives log-probabilities. Nothing that it returns depends on its write to `usage`."""

    def __init__(self):
        super().__init__()
        self.words = torch_ops.nn.Embedding(WORDS, WIDTH, padding_idx=-1)
        self.rare_words = nn.Embedding(WORDS, WIDTH, scale_grad_by_freq=True)
        self.classes = nn.Parameter(torch.randn(CLASSES, WIDTH))
        self.register_buffer("usage", torch.zeros(WIDTH))
        torch_ops.patch(self)

    def forward(self, ids):
        vectors = self.words(ids) + self.rare_words(ids)
        torch.ops.gpuops.reduce_accumulate_(self.usage, vectors.detach(), "mean", map="abs")
        pooled = torch.ops.gpuops.mean(vectors, [1]) + torch.ops.gpuops.amax(vectors, [1])
        logits = torch.ops.gpuops.sum(pooled.unsqueeze(1) * self.classes, [2]) / 8
        return logits - torch.ops.gpuops.logsumexp(logits, [1], True)


def batch(device, size=4, length=7):
    return torch.randint(WORDS, (size, length), device=device)


def batches_of_many_shapes(device):
    return [batch(device, size, length) for size, length in [(4, 7), (4, 7), (9, 30), (3, 11)]]


def train(model, batches):
    """Take an SGD step on each batch. Returns the outputs and the final state."""
    outputs = []
    for ids in batches:
        model.zero_grad()
        output = model(ids)
        outputs.append(output.detach().clone())  # A CUDA graph reuses its output's memory.
        output.square().mean().backward()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter -= parameter.grad / 16
    return {"outputs": outputs, "state": dict(model.state_dict())}
