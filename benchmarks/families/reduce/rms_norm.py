"""A whole RMSNorm, forward and backward: a reduction that a compiler can fuse into its users."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

import torch_ops  # noqa: F401 - registers torch.ops.gpuops
from benchmarks.checks import check_close

EPSILON = 1e-6
DTYPE = torch.bfloat16
SHAPES = {"llama3-8b": (16_384, 4096), "head-norm-128": (524_288, 128)}

Norm = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Batch:
    """One input set."""

    x: Tensor
    weight: Tensor
    grad: Tensor


def make_batch(shape: tuple[int, int], device: torch.device, seed: int = 0) -> Batch:
    generator = torch.Generator(device).manual_seed(seed)

    def normal(*size: int) -> Tensor:
        return torch.randn(size, dtype=DTYPE, device=device, generator=generator)

    return Batch(normal(*shape), normal(shape[1]), normal(*shape))


def floor_bytes(shape: tuple[int, int]) -> int:
    """The forward reads and writes a matrix; the backward reads two and writes one."""
    return 5 * shape[0] * shape[1] * DTYPE.itemsize


def with_our_reduce(x: Tensor, weight: Tensor) -> Tensor:
    mean_square = torch.ops.gpuops.reduce(x, "mean", -1, True, map="square", dtype=torch.float32)
    return _scale(x, mean_square, weight)


def with_torch_mean(x: Tensor, weight: Tensor) -> Tensor:
    return _scale(x, x.float().square().mean(-1, keepdim=True), weight)


def built_in(x: Tensor, weight: Tensor) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, EPSILON)


def step(norm: Norm, batch: Batch) -> tuple[Tensor, ...]:
    """The result and the gradients of `x` and `weight`."""
    leaves = batch.x.detach().requires_grad_(), batch.weight.detach().requires_grad_()
    result = norm(*leaves)
    return result.detach(), *torch.autograd.grad(result, leaves, batch.grad)


def check(batch: Batch) -> None:
    """Checks the result and `x`'s gradient. The weight's gradient is PyTorch's own work."""
    result, x_grad, _ = step(with_our_reduce, batch)
    x = batch.x.double()
    scale = (x.square().mean(-1, keepdim=True) + EPSILON).rsqrt()
    normalised = x * scale
    # Each value is rounded up to four times on its way, by half of this each time.
    tolerance = 2 * torch.finfo(DTYPE).eps

    exact = normalised * batch.weight
    check_close(result, exact, DTYPE, tolerance * exact.abs())

    direct = batch.grad.double() * batch.weight * scale
    products = direct * normalised
    exact = direct - normalised * products.mean(-1, keepdim=True)
    magnitude = direct.abs() + normalised.abs() * products.abs().mean(-1, keepdim=True)
    check_close(x_grad, exact, DTYPE, tolerance * magnitude)


def _scale(x: Tensor, mean_square: Tensor, weight: Tensor) -> Tensor:
    return (x * torch.rsqrt(mean_square + EPSILON)).to(x.dtype) * weight
