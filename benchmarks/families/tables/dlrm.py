"""A whole training step of `examples/dlrm.py`, against stock PyTorch and FBGEMM."""

import copy
import functools
from dataclasses import dataclass

import torch

from benchmarks.checks import WrongResultError
from benchmarks.families.tables.fbgemm import FBGEMM, fbgemm_tables
from benchmarks.suite import OURS, Trial
from examples import dlrm

# Stock PyTorch, with each kind of gradient for its tables.
SPARSE, DENSE = "sparse", "dense"


@dataclass(frozen=True)
class Recipe:
    name: str  # Of the optimizer.
    # Before the losses are compared. Enough for the loss to fall plainly.
    steps: int
    sizes: dlrm.Sizes = dlrm.FULL


RECIPES = [Recipe("sgd", 40), Recipe("adagrad", 8)]


def training_step(recipe: Recipe, device: torch.device) -> Trial:
    dense, ours, held_out = dlrm.prepare(recipe.sizes, False, recipe.name, recipe.steps, device)
    sparse = dlrm.Trainer(copy.deepcopy(dense.model), torch.optim, recipe.name, dense.batches)
    for bag in sparse.model.tables.modules():
        if isinstance(bag, torch.nn.EmbeddingBag):
            bag.sparse = True

    @functools.cache
    def on_fbgemm() -> dlrm.Trainer:
        model = copy.deepcopy(dense.model)
        shapes = [(rows, recipe.sizes.width) for rows in recipe.sizes.table_rows]
        rate = dlrm.LEARNING_RATES[recipe.name][1]
        model.tables = fbgemm_tables(shapes, torch.float32, recipe.name, rate)
        return dlrm.Trainer(model, torch.optim, recipe.name, dense.batches)

    def check_losses() -> str:
        untrained_loss = dense.loss_on(held_out)
        for _ in range(recipe.steps):
            dense.step()
            ours.step()
        stock_loss, our_loss = dense.loss_on(held_out), ours.loss_on(held_out)
        report = (
            f"in {recipe.steps} steps the held-out loss goes from {untrained_loss:.5f} "
            f"to {our_loss:.5f}, and in stock PyTorch to {stock_loss:.5f}"
        )
        if not dlrm.losses_agree(untrained_loss, stock_loss, our_loss):
            raise WrongResultError(report)
        return report

    trainers = {OURS: ours, SPARSE: sparse, DENSE: dense}
    contenders = {name: [trainer.step] for name, trainer in trainers.items()}
    on_gpu = device.type == "cuda"
    return Trial(
        contenders=contenders | ({FBGEMM: [lambda: on_fbgemm().step()]} if on_gpu else {}),
        check=check_losses,
        phase_seconds={name: trainers[name].phase_seconds for name in (OURS, DENSE)},
    )
