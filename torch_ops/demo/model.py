"""A small GPT-style language model, in plain PyTorch."""

import torch
from torch import Tensor, nn
from torch.nn import functional

CONTEXT = 64
WIDTH = 128
HEADS = 4
LAYERS = 2


class LanguageModel(nn.Module):
    def __init__(self, vocabulary_size: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary_size, WIDTH)
        self.positions = nn.Embedding(CONTEXT, WIDTH)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                WIDTH, HEADS, 4 * WIDTH, dropout=0.0, batch_first=True, norm_first=True
            )
            for _ in range(LAYERS)
        )
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, vocabulary_size)
        for table in (self.words, self.positions):
            nn.init.normal_(table.weight, std=0.02)  # As in GPT-2; the default, 1, learns slowly.

    def forward(self, windows: Tensor) -> Tensor:
        """The loss of predicting each token of `windows`, [batch, CONTEXT + 1], from its past."""
        return self.loss(self.words(windows[:, :-1]), windows[:, 1:])

    def loss(self, word_vectors: Tensor, targets: Tensor) -> Tensor:
        device = word_vectors.device
        hidden = word_vectors + self.positions(torch.arange(CONTEXT, device=device))
        mask = nn.Transformer.generate_square_subsequent_mask(CONTEXT, device=device)
        for layer in self.layers:
            hidden = layer(hidden, mask, is_causal=True)
        logits = self.head(self.norm(hidden))
        return functional.cross_entropy(logits.flatten(0, 1), targets.flatten())
