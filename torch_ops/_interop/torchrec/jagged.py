"""The bags of a KeyedJaggedTensor, in the form that the tables take."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchrec import KeyedJaggedTensor


def even_offsets(features: KeyedJaggedTensor) -> Tensor:
    """The offsets, with empty bags after each feature whose batch is smaller than the largest."""
    if not features.variable_stride_per_key():
        offsets: Tensor = features.offsets()
        return offsets
    lengths = features.lengths().split(features.stride_per_key())
    padded = torch.nn.utils.rnn.pad_sequence(list(lengths), batch_first=True)
    return torch.nn.functional.pad(padded.flatten().cumsum(0), (1, 0))


def flattened_by_rank(pooled: Tensor, features: KeyedJaggedTensor, widths: Sequence[int]) -> Tensor:
    """What the all-to-all takes for variable batches: each rank's bags, feature after feature."""
    pieces = [
        columns.split([*sizes, len(pooled) - sum(sizes)])[:-1]
        for columns, sizes in zip(
            pooled.split(widths, 1), features.stride_per_key_per_rank(), strict=True
        )
    ]
    return torch.cat(
        [piece.flatten() for of_rank in zip(*pieces, strict=True) for piece in of_rank]
    )


def samples_of(features: KeyedJaggedTensor) -> dict[str, Tensor]:
    """For each feature, the bag of each sample. It is empty unless bags were deduplicated."""
    samples: dict[str, Tensor] = {}
    inverse = features.inverse_indices_or_none()
    if inverse is not None:
        for place, key in enumerate(inverse[0]):
            samples[key] = inverse[1][place]
    return samples


def places_of_columns(places: Sequence[int], widths: Sequence[int], device: torch.device) -> Tensor:
    each = [place for place, width in zip(places, widths, strict=True) for _ in range(width)]
    return torch.tensor(each, device=device)


def averaged(sums: Tensor, counts: Tensor, places: Tensor) -> Tensor:
    """Divides column c by `counts[:, places[c]]`. An empty bag stays zero."""
    return (sums / counts.clamp(min=1).float().index_select(1, places)).to(sums.dtype)
