"""A whole training step of `examples/graph_networks.py`, against PyTorch Geometric's."""

import torch

from benchmarks.checks import WrongResultError
from benchmarks.suite import EAGER, OURS, Trial

# Adam turns a difference in rounding into one in the loss, slowly.
STEPS = 5
TOLERANCE = 1e-3


def training_step(model: str, device: torch.device) -> Trial:
    from examples import graph_networks  # Here, as only this suite needs PyG.

    theirs, ours = graph_networks.prepare(model, graph_networks.CITATIONS, device)

    def check() -> str:
        *_, (wanted, loss) = [(theirs.step().item(), ours.step().item()) for _ in range(STEPS)]
        report = f"the loss of step {STEPS} is {loss:.5f}, and with PyG {wanted:.5f}"
        if not abs(loss - wanted) <= TOLERANCE * wanted:
            raise WrongResultError(report)
        return report

    return Trial({OURS: [ours.step], EAGER: [theirs.step]}, check)
