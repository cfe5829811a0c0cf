"""`torch.nn.EmbeddingBag` on the gpuops bag kernels."""

from typing import cast

import torch
from torch import Tensor
from torch.jit import is_scripting  # type: ignore[attr-defined]

from torch_ops.nn._accumulate_into import check_option, describe_option
from torch_ops.nn._lookups import embedding_bag
from torch_ops.nn.embedding_pretrained import from_pretrained


class EmbeddingBag(torch.nn.EmbeddingBag):
    """A `torch.nn.EmbeddingBag` that is faster, and reproducible in every mode.

    The arguments, attributes and state dict are those of `torch.nn.EmbeddingBag`. With
    `accumulate_into="grad"` or `"main_grad"`, a backward adds straight into that attribute of the
    weight and touches only the rows that were looked up.
    """

    # A default on the class, since a pickle of 0.1.0 may lack the attribute.
    accumulate_into: str | None = None

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: torch.types.Device = None,
        dtype: torch.dtype | None = None,
        *,
        accumulate_into: str | None = None,
    ) -> None:
        check_option(accumulate_into)
        super().__init__(
            num_embeddings,
            embedding_dim,
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
            mode=mode,
            sparse=sparse,
            _weight=_weight,
            include_last_offset=include_last_offset,
            padding_idx=padding_idx,
            device=device,
            dtype=dtype,
        )
        self.accumulate_into = accumulate_into

    from_pretrained = cast(
        "classmethod[EmbeddingBag, ..., EmbeddingBag]", classmethod(from_pretrained)
    )

    # Patched modules run this too, so it may use only what PyTorch's class has, and the option.
    def forward(
        self,
        input: Tensor,
        offsets: Tensor | None = None,
        per_sample_weights: Tensor | None = None,
    ) -> Tensor:
        return embedding_bag(
            input,
            self.weight,
            offsets,
            None if self.max_norm is None else float(self.max_norm),
            2.0 if self.max_norm is None else float(self.norm_type),
            self.scale_grad_by_freq,
            self.mode,
            self.sparse,
            per_sample_weights,
            self.include_last_offset,
            self.padding_idx,
            None if is_scripting() else self.accumulate_into,
        )

    def extra_repr(self) -> str:
        return super().extra_repr() + describe_option(self.accumulate_into)
