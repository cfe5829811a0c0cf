"""`torch.nn.EmbeddingBag` on the gpuops bag kernels."""

from typing import Any, cast

import torch
from torch import Tensor
from torch.jit import is_scripting  # type: ignore[attr-defined]

from torch_ops.nn._accumulate_into import check_option, describe_option, mark_backward
from torch_ops.nn._padding import padding_row


class EmbeddingBag(torch.nn.EmbeddingBag):
    """A `torch.nn.EmbeddingBag` that is faster, and reproducible in every mode.

    The arguments, attributes and state dict are those of `torch.nn.EmbeddingBag`. With
    `accumulate_into="grad"` or `"main_grad"`, a backward adds straight into that attribute of the
    weight and touches only the rows that were looked up.
    """

    # A default on the class, since `patch` bypasses the constructor.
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

    @classmethod
    def from_pretrained(
        cls, *args: Any, accumulate_into: str | None = None, **kwargs: Any
    ) -> "EmbeddingBag":
        """`torch.nn.EmbeddingBag.from_pretrained`, which also takes `accumulate_into`."""
        check_option(accumulate_into)
        module = cast("EmbeddingBag", super().from_pretrained(*args, **kwargs))
        if accumulate_into is not None:
            module.accumulate_into = accumulate_into
        return module

    def forward(
        self,
        input: Tensor,
        offsets: Tensor | None = None,
        per_sample_weights: Tensor | None = None,
    ) -> Tensor:
        weight = self.weight  # Read once: a parametrization computes it on every access.
        padding = padding_row("EmbeddingBag", self.padding_idx, weight)
        include_last_offset = self.include_last_offset
        if not is_scripting():  # noqa: SIM102 (TorchScript compiles both sides of `and`)
            if isinstance(input, Tensor) and input.is_nested:  # An FX proxy cannot tell.
                input, offsets, per_sample_weights = _unpack_jagged(input, per_sample_weights)
                include_last_offset = True
        if self.max_norm is not None:
            torch.embedding_renorm_(
                weight.detach(), input.contiguous(), float(self.max_norm), float(self.norm_type)
            )
        bags: Tensor = torch.ops.gpuops.embedding_bag(
            weight,
            input,
            offsets,
            self.mode,
            per_sample_weights=per_sample_weights,
            include_last_offset=include_last_offset,
            padding_idx=padding,
            scale_grad_by_freq=self.scale_grad_by_freq,
            sparse=self.sparse,
        )
        if not is_scripting():  # noqa: SIM102
            if self.accumulate_into is not None:
                mark_backward(bags, weight, self.accumulate_into)
        return bags

    def extra_repr(self) -> str:
        return super().extra_repr() + describe_option(self.accumulate_into)


def _unpack_jagged(
    input: Any, per_sample_weights: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The flat ids of a nested `input`, its offsets with the last one, and the flat weights."""
    if input.layout != torch.jagged or input.dim() != 2 or input.lengths() is not None:
        raise ValueError(
            "EmbeddingBag: a nested input must be 2-d, with layout torch.jagged and no gaps "
            "between its bags"
        )
    if per_sample_weights is None:
        return input.values(), input.offsets(), None
    if not per_sample_weights.is_nested or per_sample_weights.shape != input.shape:
        raise ValueError(
            f"EmbeddingBag: per_sample_weights has shape {list(per_sample_weights.shape)}, but "
            f"must be nested on the offsets of the input, which has shape {list(input.shape)}"
        )
    return input.values(), input.offsets(), per_sample_weights.values()
