"""`torch.nn.Embedding` on the gpuops lookup and backward."""

import torch
from torch import Tensor


class Embedding(torch.nn.Embedding):
    """A `torch.nn.Embedding` with a faster, reproducible backward.

    The arguments, attributes and state dict are those of `torch.nn.Embedding`.
    """

    # No state of its own: `patch` converts a module by changing only its class.

    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight  # Read once: a parametrization computes it on every access.
        padding_row = _padding_row(self.padding_idx, weight)
        if self.max_norm is not None:
            torch.embedding_renorm_(
                weight.detach(), input.contiguous(), float(self.max_norm), float(self.norm_type)
            )
        if self.scale_grad_by_freq or self.sparse:
            rows: Tensor = torch.ops.gpuops.embedding(
                weight,
                input,
                padding_row,
                scale_grad_by_freq=self.scale_grad_by_freq,
                sparse=self.sparse,
            )
        else:  # Parsing the keywords would add about a tenth to a small lookup.
            rows = torch.ops.gpuops.embedding(weight, input, padding_row)
        return rows


def _padding_row(padding_idx: int | None, weight: Tensor) -> int | None:
    """Count a negative `padding_idx` from the end, since the operator refuses one.

    The constructor does this too, but the attribute may be assigned afterwards.
    """
    if padding_idx is None or padding_idx >= 0:
        return padding_idx
    num_rows = weight.size(0)
    if padding_idx < -num_rows:
        raise IndexError(
            f"Embedding: padding_idx is {padding_idx}, but must be in [{-num_rows}, {num_rows})"
        )
    return num_rows + padding_idx
