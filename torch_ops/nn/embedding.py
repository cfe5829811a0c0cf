"""`torch.nn.Embedding` on the gpuops lookup and backward."""

from typing import cast

import torch
from torch import Tensor
from torch.jit import is_scripting  # type: ignore[attr-defined]

from torch_ops.nn._accumulate_into import check_option, describe_option
from torch_ops.nn._lookups import embedding
from torch_ops.nn.embedding_pretrained import from_pretrained


class Embedding(torch.nn.Embedding):
    """A `torch.nn.Embedding` with a faster, reproducible backward.

    The arguments, attributes and state dict are those of `torch.nn.Embedding`. With
    `accumulate_into="grad"` or `"main_grad"`, a backward adds straight into that attribute of the
    weight and touches only the rows that were looked up.
    """

    # A default on the class, since a pickle of 0.1.0 may lack the attribute.
    accumulate_into: str | None = None

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: torch.types.Device = None,
        dtype: torch.dtype | None = None,
        *,
        accumulate_into: str | None = None,
    ) -> None:
        check_option(accumulate_into)
        super().__init__(
            num_embeddings,
            embedding_dim,
            padding_idx=padding_idx,
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
            sparse=sparse,
            _weight=_weight,
            _freeze=_freeze,
            device=device,
            dtype=dtype,
        )
        self.accumulate_into = accumulate_into

    from_pretrained = cast("classmethod[Embedding, ..., Embedding]", classmethod(from_pretrained))

    # Patched modules run this too, so it may use only what PyTorch's class has, and the option.
    def forward(self, input: Tensor) -> Tensor:
        return embedding(
            input,
            self.weight,
            self.padding_idx,
            None if self.max_norm is None else float(self.max_norm),
            2.0 if self.max_norm is None else float(self.norm_type),
            self.scale_grad_by_freq,
            self.sparse,
            None if is_scripting() else self.accumulate_into,
        )

    def extra_repr(self) -> str:
        return super().extra_repr() + describe_option(self.accumulate_into)
