"""A whole training step of `examples/dlrm.py`, patched against stock."""

from dataclasses import dataclass

import torch

from benchmarks.checks import WrongResultError
from benchmarks.suite import EAGER, OURS, Trial
from examples import dlrm


@dataclass(frozen=True)
class Recipe:
    sparse: bool
    optimizer: str
    # Before the losses are compared.
    steps: int
    sizes: dlrm.Sizes = dlrm.FULL

    @property
    def name(self) -> str:
        return f"{'sparse' if self.sparse else 'dense'}-{self.optimizer}"


# Enough for the loss to fall plainly. Adagrad gets there sooner, and its stock sparse step is slow.
STEPS = {"sgd": 40, "adagrad": 8}
RECIPES = [
    Recipe(sparse, optimizer, steps)
    for optimizer, steps in STEPS.items()
    for sparse in (True, False)
]


def training_step(recipe: Recipe, device: torch.device) -> Trial:
    stock, patched, held_out = dlrm.prepare(
        recipe.sizes, recipe.sparse, recipe.optimizer, recipe.steps, device
    )

    def check_losses() -> str:
        untrained_loss = stock.loss_on(held_out)
        for _ in range(recipe.steps):
            stock.step()
            patched.step()
        stock_loss, patched_loss = stock.loss_on(held_out), patched.loss_on(held_out)
        report = (
            f"in {recipe.steps} steps the held-out loss goes from {untrained_loss:.5f} "
            f"to {patched_loss:.5f}, and with {EAGER} to {stock_loss:.5f}"
        )
        if not dlrm.losses_agree(untrained_loss, stock_loss, patched_loss):
            raise WrongResultError(report)
        return report

    return Trial(
        contenders={OURS: [patched.step], EAGER: [stock.step]},
        check=check_losses,
        phase_seconds={OURS: patched.phase_seconds, EAGER: stock.phase_seconds},
    )
