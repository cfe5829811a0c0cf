"""Train models side by side on the same batches."""

import copy
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from tqdm import trange

from torch_ops.demo.model import CONTEXT, LanguageModel
from torch_ops.demo.timing import time_rounds

WINDOW = CONTEXT + 1  # The last token is only a target.
LEARNING_RATE = 2e-3
WARM_UP_STEPS = 2
FINAL_STEPS = 10  # One batch's loss is noisy, so the final loss is a mean over this many.


@dataclass(frozen=True)
class TrainingResult:
    first_loss: float
    final_loss: float
    step_seconds: list[float]


def draw_batches(ids: Tensor, steps: int, batch_size: int) -> Tensor:
    """Random windows of the text, as [steps, batch_size, WINDOW]."""
    windows = ids.unfold(0, WINDOW, 1)
    return windows[torch.randint(len(windows), (steps, batch_size))]


def train(models: Sequence[LanguageModel], batches: Tensor) -> list[TrainingResult]:
    for model in models:
        # Pay for loading kernels and growing the allocator on a copy, off the clock.
        rehearsal = _Run(copy.deepcopy(model), batches)
        for _ in range(WARM_UP_STEPS):
            rehearsal.step()

    runs = [_Run(model, batches) for model in models]
    progress = trange(len(batches), desc="training both models", unit="step", leave=False)
    step_seconds = time_rounds([run.step for run in runs], progress, batches.device)
    return [
        TrainingResult(
            first_loss=run.losses[0].item(),
            final_loss=torch.stack(run.losses[-FINAL_STEPS:]).mean().item(),
            step_seconds=seconds,
        )
        for run, seconds in zip(runs, step_seconds, strict=True)
    ]


class _Run:
    def __init__(self, model: LanguageModel, batches: Tensor) -> None:
        self.model = model
        self.batches = itertools.cycle(batches)
        self.optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE, fused=True)
        self.losses: list[Tensor] = []

    def step(self) -> None:
        loss = self.model(next(self.batches))
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.losses.append(loss.detach())
