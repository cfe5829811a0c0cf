"""Saves the TorchScript model that train_scripted.cpp trains: python write_model.py model.pt"""

import argparse

import torch
from torch import Tensor

import torch_ops


class NextToken(torch.nn.Module):
    """A table with a row of next-token logits for each token. It returns its cross-entropy."""

    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.logits = torch_ops.nn.Embedding(vocabulary, vocabulary)

    def forward(self, tokens: Tensor, targets: Tensor) -> Tensor:
        logits = self.logits(tokens)
        target_logits = logits.gather(-1, targets.unsqueeze(-1)).squeeze(-1)
        loss: Tensor = torch.ops.gpuops.mean(torch.ops.gpuops.logsumexp(logits, -1) - target_logits)
        return loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the file to write")
    path = parser.parse_args().path
    torch.manual_seed(0)
    torch.jit.save(torch.jit.script(NextToken(vocabulary=64)), path)


if __name__ == "__main__":
    main()
