"""The four optimizers. Each has its namesake in `torch.optim` check and name its options."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from torch_ops._rows.gradients import summed_as
from torch_ops.optim._base import Group, RowOptimizer


def _defaults_of(namesake: type[torch.optim.Optimizer], *arguments: Any, **options: Any) -> Group:
    return namesake([torch.empty(0)], *arguments, **options).defaults


class SGD(RowOptimizer):
    """`torch.optim.SGD`, which changes only the rows that were looked up.

    Momentum moves every row, so with it a step costs as much as with dense gradients. float16 and
    bfloat16 parameters are rounded stochastically, in the same way for the same `seed`.
    """

    _RULE = "sgd"

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
        stochastic_rounding: bool = True,
        seed: int = 0,
    ) -> None:
        defaults = _defaults_of(
            torch.optim.SGD, lr, momentum, dampening, weight_decay, nesterov,
            maximize=maximize, foreach=foreach, differentiable=differentiable, fused=fused,
        )  # fmt: skip
        super().__init__(params, defaults, stochastic_rounding, seed)

    def _options(self, group: Group) -> dict[str, Any]:
        return {}

    def _dense_gradient(self, parameter: Tensor, gradient: Tensor, group: Group) -> Tensor:
        gradient = super()._dense_gradient(parameter, gradient, group)
        if not (momentum := group["momentum"]):
            return gradient
        # The buffer is that of torch, which points downhill also when the kernel is to maximize.
        sign = -1 if group["maximize"] else 1
        state = self.state[parameter]
        if (buffer := state.get("momentum_buffer")) is None:
            self._refuse_capture(parameter)
            buffer = state["momentum_buffer"] = sign * gradient.to(summed_as(parameter.dtype))
        else:
            buffer.mul_(momentum).add_(gradient, alpha=sign * (1 - group["dampening"]))
        step: Tensor = (
            gradient.add(buffer, alpha=sign * momentum) if group["nesterov"] else sign * buffer
        )
        return step.to(parameter.dtype)


class Adagrad(RowOptimizer):
    """`torch.optim.Adagrad`, with float32 state also for float16 and bfloat16 parameters.

    Those are rounded stochastically, in the same way for the same `seed`.
    """

    _RULE = "adagrad"
    _STATES = ("sum",)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        stochastic_rounding: bool = True,
        seed: int = 0,
    ) -> None:
        defaults = _defaults_of(
            torch.optim.Adagrad, lr, lr_decay, weight_decay, initial_accumulator_value, eps,
            foreach, maximize=maximize, differentiable=differentiable, fused=fused,
        )  # fmt: skip
        super().__init__(params, defaults, stochastic_rounding, seed)

    def add_param_group(self, param_group: Group) -> None:
        super().add_param_group(param_group)
        # torch's Adagrad expects a state for every parameter in what it loads.
        group = self.param_groups[-1]
        for parameter in group["params"]:
            self._state_of(parameter, group)

    def _options(self, group: Group) -> dict[str, Any]:
        return {"lr_decay": group["lr_decay"], "eps": group["eps"]}


class RowwiseAdagrad(Adagrad):
    """Adagrad with one number of state a row: `s += mean(g²)`, `w -= lr * g / (sqrt(s) + eps)`.

    A row is a slice along the first dim, so each element of a bias is one.
    """

    _RULE = "rowwise_adagrad"

    def _state_shape(self, parameter: Tensor) -> torch.Size:
        return parameter.shape[:1]


class SparseAdam(RowOptimizer):
    """`torch.optim.SparseAdam`, with float32 state also for float16 and bfloat16 parameters.

    It takes dense gradients too, and leaves alone the rows whose gradient is all zeros.
    """

    _RULE = "adam"
    _STATES = ("exp_avg", "exp_avg_sq")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
        *,
        stochastic_rounding: bool = True,
        seed: int = 0,
    ) -> None:
        defaults = _defaults_of(torch.optim.SparseAdam, lr, betas, eps, maximize)
        super().__init__(params, defaults, stochastic_rounding, seed)

    def _options(self, group: Group) -> dict[str, Any]:
        first, second = group["betas"]
        return {"beta1": float(first), "beta2": float(second), "eps": group["eps"]}

    def _stored_step(self, step: float) -> int:
        return int(step)
