"""What the optimizers share: the step, and state that is float32 and counts on the device."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from torch_ops._rows.gradients import is_capturing, summed_as
from torch_ops._rows.lookup import let_gradients_wait
from torch_ops._rows.pending import PendingGradient, is_waiting, written_out
from torch_ops.nn import _torch_internals as internals
from torch_ops.optim._calls import Call, DenseCalls, sparse_call, waiting_calls

Group = dict[str, Any]
DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


class RowOptimizer(torch.optim.Optimizer):
    _RULE: ClassVar[str]
    # The names of the states that the kernel updates, in its order.
    _STATES: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self, params: ParamsT, defaults: Group, stochastic_rounding: bool, seed: int
    ) -> None:
        if defaults.get("differentiable"):
            raise ValueError(f"{self._name}: a step cannot be differentiated. Use torch.optim.")
        self.stochastic_rounding = stochastic_rounding
        self.seed = seed
        self._positions: dict[int, int] = {}
        self._dense_calls = DenseCalls(skips_zero_rows=self._RULE == "adam")
        super().__init__(params, defaults)

    @property
    def _name(self) -> str:
        return f"torch_ops.optim.{type(self).__name__}"

    def _options(self, group: Group) -> dict[str, Any]:
        """The kernel's arguments that are particular to the rule."""
        raise NotImplementedError

    def _state_shape(self, parameter: Tensor) -> torch.Size:
        return parameter.shape

    def _stored_step(self, step: float) -> Any:
        return torch.tensor(step, device="cpu")

    def _dense_gradient(self, parameter: Tensor, gradient: Tensor, group: Group) -> Tensor:
        if decay := group.get("weight_decay"):
            return gradient.add(parameter, alpha=-decay if group["maximize"] else decay)
        return gradient

    def add_param_group(self, param_group: Group) -> None:
        super().add_param_group(param_group)
        for parameter in self.param_groups[-1]["params"]:
            is_plain = type(parameter).__torch_dispatch__ is Tensor.__torch_dispatch__
            if parameter.requires_grad and not (is_plain and parameter.dtype in DTYPES):
                self.param_groups.pop()
                kind = parameter.dtype if is_plain else type(parameter).__name__
                raise ValueError(f"{self._name}: {kind} parameters need torch.optim")
        self._claim_parameters()

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def _claim_parameters(self) -> None:
        parameters = self._parameters()
        self._positions = {id(parameter): i for i, parameter in enumerate(parameters)}
        let_gradients_wait(parameters, self)

    def _state_of(self, parameter: Tensor, group: Group) -> dict[str, Any]:
        state: dict[str, Any] = self.state[parameter]
        if "step" not in state:
            self._refuse_capture(parameter)
            shape, dtype = self._state_shape(parameter), summed_as(parameter.dtype)
            start = group.get("initial_accumulator_value", 0)
            state.update(
                {name: parameter.new_full(shape, start, dtype=dtype) for name in self._STATES}
            )
            state["step"] = parameter.new_zeros((), dtype=torch.float64)
        return state

    def _refuse_capture(self, parameter: Tensor) -> None:
        if is_capturing(parameter):
            raise RuntimeError(
                f"{self._name}: take one step before capturing a CUDA graph, "
                "or every replay would start the optimizer's state afresh"
            )

    @internals.never_compiled
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates every parameter that has a gradient. Returns what `closure` returns."""
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        with torch.no_grad():
            found = [self._checked_gradients(group) for group in self.param_groups]
            for group, gradients in zip(self.param_groups, found, strict=True):
                for call in self._calls(group, gradients):
                    self._run(call, group)
        return loss

    @internals.never_compiled
    def zero_grad(self, set_to_none: bool = True) -> None:
        """Resets the gradients as torch does. It skips the profiler's range, which is costly."""
        if not set_to_none:
            return super().zero_grad(set_to_none)
        for parameter in self._parameters():
            parameter.grad = None

    def _checked_gradients(self, group: Group) -> list[tuple[Tensor, Tensor]]:
        found = [(p, gradient) for p in group["params"] if (gradient := p.grad) is not None]
        for _, gradient in found:
            if is_waiting(gradient):
                gradient.check_parts()
            if group.get("weight_decay") and (is_waiting(gradient) or gradient.is_sparse):
                raise RuntimeError(
                    f"{self._name}: weight_decay would change every row of a table in every step. "
                    "Put the tables in a parameter group with weight_decay=0, or use torch.optim."
                )
        return found

    def _calls(self, group: Group, gradients: list[tuple[Tensor, Tensor]]) -> Iterator[Call]:
        waiting: tuple[list[Tensor], list[Tensor]] = ([], [])
        dense: tuple[list[Tensor], list[Tensor]] = ([], [])
        moves_every_row = bool(group.get("momentum"))
        for parameter, gradient in gradients:
            if isinstance(gradient, PendingGradient):
                if gradient.dense is None and not moves_every_row:
                    waiting[0].append(parameter)
                    waiting[1].append(gradient)
                    continue
            elif gradient.is_sparse and not moves_every_row:
                row_dims = gradient.sparse_dim()
                if row_dims == 1 or (row_dims > 1 and self._RULE != "rowwise_adagrad"):
                    yield sparse_call(parameter, gradient)
                    continue
            dense[0].append(parameter)
            dense[1].append(
                self._dense_gradient(parameter, written_out(gradient).to_dense(), group)
            )
        yield from waiting_calls(*waiting)
        yield from self._dense_calls(*dense)

    def _run(self, call: Call, group: Group) -> None:
        parameters, first = call.parameters, call.parameters[0]
        rounds = first.element_size() == 2 and group.get(
            "stochastic_rounding", self.stochastic_rounding
        )
        states = [self._state_of(p, group) for p in parameters] if self._STATES or rounds else []
        tables = [parameter.contiguous() for parameter in parameters]
        matrices = [
            t if t.shape == s else t.view(s) for t, s in zip(tables, call.shapes, strict=False)
        ]
        lr, lr_scale = group["lr"], None
        if isinstance(lr, Tensor) and lr.device.type != "cpu":
            lr_scale, lr = lr.to(first.device), 1.0
        seeds = [self._seed_of(parameter, group) for parameter in parameters] if rounds else []
        call.gradients.update(
            matrices or tables,
            call.first_keys,
            self._RULE,
            float(lr),
            states=[state[name] for name in self._STATES for state in states],
            steps=[state["step"] for state in states],
            scales=call.scales,
            seeds=seeds,
            lr_scale=lr_scale,
            maximize=group["maximize"],
            stochastic_rounding=rounds,
            **self._options(group),
        )
        for parameter, table in zip(parameters, tables, strict=True):
            if table is not parameter:
                parameter.copy_(table)

    def _seed_of(self, parameter: Tensor, group: Group) -> int:
        if id(parameter) not in self._positions:  # It was put into a group by hand.
            self._claim_parameters()
        return hash((group.get("seed", self.seed), self._positions[id(parameter)])) % 2**32

    def state_dict(self) -> dict[str, Any]:
        """Returns the state in the format of the `torch.optim` namesake, which can load it."""
        stored = super().state_dict()
        stored["state"] = {
            key: state | {"step": self._stored_step(float(state["step"]))}
            if "step" in state
            else state
            for key, state in stored["state"].items()
        }
        return stored

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Loads a state dict of this class, or of its namesake in `torch.optim`."""
        keys = [key for group in state_dict["param_groups"] for key in group["params"]]
        for parameter, key in zip(self._parameters(), keys, strict=False):
            self._check_shapes(state_dict["state"].get(key, {}), parameter, key)
        super().load_state_dict(state_dict)
        for parameter, key in zip(self._parameters(), keys, strict=False):
            # torch has rounded the state to the parameter's dtype.
            exact = state_dict["state"].get(key, {}) if parameter.element_size() == 2 else {}
            state = self.state.get(parameter, {})
            for name, value in state.items():
                if name == "step":
                    state[name] = parameter.new_full((), float(value), dtype=torch.float64)
                elif isinstance(value, Tensor):
                    tensor = exact.get(name, value).to_dense()
                    state[name] = tensor.to(
                        parameter.device, summed_as(parameter.dtype)
                    ).contiguous()

    def _check_shapes(self, state: dict[str, Any], parameter: Tensor, key: object) -> None:
        shape = self._state_shape(parameter)
        for name in self._STATES:
            if name in state and state[name].shape != shape:
                raise ValueError(
                    f"{self._name}: {name!r} of parameter {key} must have shape {list(shape)}, "
                    f"but has {list(state[name].shape)}"
                )

    def __getstate__(self) -> dict[str, Any]:
        own = {"stochastic_rounding": self.stochastic_rounding, "seed": self.seed}
        return super().__getstate__() | own

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_dense_calls" not in vars(self):
            self._dense_calls = DenseCalls(skips_zero_rows=self._RULE == "adam")
        self._claim_parameters()
