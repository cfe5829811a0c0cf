# mypy: warn-return-any=False
"""The training step under `torch_ops.word2vec`. See docs/word2vec.md."""

import torch
from torch import Tensor

from torch_ops._functions.numbers import number_as_tensor


def word2vec_step_(
    w_in: Tensor,
    w_out: Tensor,
    inputs: Tensor,
    input_offsets: Tensor,
    targets: Tensor,
    labels: Tensor,
    target_offsets: Tensor,
    lr: Tensor | float,
    *,
    update_out: bool = True,
) -> Tensor:
    """Train both tables on a batch of examples, and return the summed logistic loss.

    On CUDA the updates race, so the bits can differ between runs.

    Here one example teaches word 0 to predict word 1:

    >>> w_in, w_out = torch.ones(2, 2), torch.zeros(2, 2)
    >>> word, target, offsets = torch.tensor([0]), torch.tensor([1]), torch.tensor([0, 1])
    >>> torch_ops.word2vec_step_(w_in, w_out, word, offsets, target, torch.ones(1), offsets, lr=0.5)
    tensor(0.6931)
    >>> w_out[1]
    tensor([0.2500, 0.2500])
    """
    lr = number_as_tensor(lr, torch.float32, w_in.device)
    return torch.ops.gpuops.word2vec_step_.default(
        w_in,
        w_out,
        inputs,
        input_offsets,
        targets,
        labels,
        target_offsets,
        lr,
        update_out=update_out,
    )
