"""The `.grad` of a table between a backward and a step: a tensor that is worked out when read."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeGuard

import torch
from torch import Tensor

from torch_ops._rows.gradients import RowGradients, is_capturing, joined, nothing
from torch_ops.nn import _torch_internals as internals

aten = torch.ops.aten


class Part(NamedTuple):
    """What one backward gave to one table."""

    gradients: RowGradients
    first_key: int
    version: int  # Of the values, which are the tensor that autograd passed and no copy.


def _of_dense(name: str) -> Callable[..., Any]:
    """For the methods that reach a tensor's memory without an operator."""

    def method(self: "PendingGradient", *arguments: Any, **options: Any) -> Any:
        return getattr(self.written_out(), name)(*arguments, **options)

    return method


class PendingGradient(Tensor):
    """The sum of `parts`, times `scale`, until an operator needs it as `dense`.

    The replay of a CUDA graph renews the parts behind Python's back. So a captured gradient has a
    scale that each replay resets, and it is never written out between replays.
    """

    parts: list[Part]
    scale: Tensor | None = None
    is_scaled = False
    is_captured = False
    dense: Tensor | None = None

    __torch_function__ = internals.no_torch_function

    @staticmethod
    def of(table: Tensor) -> "PendingGradient":
        pending = internals.without_storage(PendingGradient, table)
        pending.parts = []
        return pending

    def capture(self, one: Tensor) -> None:
        self.scale, self.is_captured = one, True

    def takes_parts(self, capturing: bool) -> bool:
        return self.dense is None and not self.is_scaled and self.is_captured == capturing

    def check_parts(self) -> None:
        for gradients, _, version in self.parts:
            if internals.version_of(gradients.values) != version:
                raise RuntimeError(
                    "EmbeddingTables: the gradient of the output was changed in place after the "
                    "backward, and the tables still need it. Pass backward() a clone of it."
                )

    def alone(self) -> RowGradients:
        """With keys that start at 0."""
        rows = self.shape[0]
        parts = [part.gradients.of_one_table(part.first_key, rows) for part in self.parts]
        return joined(parts) if parts else nothing(self, rows)

    def written_out(self) -> Tensor:
        if self.dense is not None:
            return self.dense
        if self.is_captured != is_capturing(self):
            raise RuntimeError(
                "EmbeddingTables: a gradient that waits for torch_ops.optim cannot be read on the "
                "other side of a CUDA graph's capture. Read it on the same side, clip it with "
                "torch_ops.optim.clip_grad_norm_, and call zero_grad() before the capture."
            )
        self.check_parts()
        with torch.inference_mode(False):
            self.dense = self.alone().to_dense(self.shape, 0, self.scale)
        self.parts, self.scale = [], None
        return self.dense

    def clear(self) -> None:
        capturing = is_capturing(self)
        if self.is_captured and not capturing and self.scale is not None:
            self.scale.zero_()
            self.is_scaled = True
            return
        self.parts, self.scale, self.is_scaled = [], None, False
        if capturing:
            self.capture(torch.ones((), dtype=torch.float32, device=self.device))

    @classmethod
    def __torch_dispatch__(
        cls, operator: Any, _types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        first = arguments[0]
        if operator is aten._amp_foreach_non_finite_check_and_unscale_.default:
            return _unscale(operator, *arguments)
        if operator is aten._foreach_zero_.default:
            for gradient in first:
                gradient.zero_()
            return None
        if operator is aten.zero_.default and is_waiting(first):
            first.clear()
            return first
        if operator in _SCALINGS and is_waiting(first) and _is_factor(arguments[1], first):
            one = torch.ones((), dtype=torch.float32, device=first.device)
            multiply([first], operator(one, arguments[1]))
            return first
        arguments, options = internals.map_only(
            PendingGradient, PendingGradient.written_out, (arguments, options or {})
        )
        return operator(*arguments, **options)

    @property
    def data(self) -> Tensor:
        return self.written_out().data

    @data.setter
    def data(self, value: Tensor) -> None:
        internals.set_data(self, internals.without_storage(PendingGradient, value))
        self.dense, self.parts, self.scale = value.detach(), [], None

    __deepcopy__ = _of_dense("__deepcopy__")
    __dlpack__ = _of_dense("__dlpack__")
    __reduce_ex__ = _of_dense("__reduce_ex__")
    data_ptr = _of_dense("data_ptr")
    numpy = _of_dense("numpy")
    tolist = _of_dense("tolist")
    untyped_storage = _of_dense("untyped_storage")
    __repr__ = _of_dense("__repr__")  # type: ignore[assignment]


_SCALINGS = (aten.mul_.Tensor, aten.mul_.Scalar, aten.div_.Tensor, aten.div_.Scalar)


def is_waiting(gradient: object) -> TypeGuard[PendingGradient]:
    return isinstance(gradient, PendingGradient) and gradient.dense is None


def _is_factor(number: object, gradient: Tensor) -> bool:
    """The kernel's scale is one float32."""
    is_scalar = not isinstance(number, Tensor) or number.dim() == 0
    return is_scalar and gradient.dtype != torch.float64


def multiply(gradients: Sequence[PendingGradient], factor: Tensor) -> None:
    """Gradients that shared a scale go on sharing one, so that many tables cost one launch."""
    scales: dict[int, tuple[Tensor | None, Tensor]] = {}
    for gradient in gradients:
        old, gradient.is_scaled = gradient.scale, True
        if gradient.is_captured and old is not None:
            old.mul_(factor.to(old.device))
            continue
        key = id(gradient.parts[0].gradients if old is None and gradient.parts else old)
        if key not in scales or not gradient.parts:
            new = factor.to(gradient.device, torch.float32, copy=True).view(())
            scales[key] = (old, new if old is None else new.mul_(old))
        gradient.scale = scales[key][1]


def _unscale(operator: Any, gradients: list[Any], found_inf: Tensor, inverse: Tensor) -> None:
    """GradScaler's check and division."""
    waiting = [gradient for gradient in gradients if is_waiting(gradient)]
    others = [written_out(gradient) for gradient in gradients if not is_waiting(gradient)]
    if others:
        operator(others, found_inf, inverse)
    # The kernel divides a row's sum, so that sum must be sure to fit, even if all ids were one.
    sources = dict.fromkeys(part.gradients for gradient in waiting for part in gradient.parts)
    if bounds := [source.bound() for source in sources if source.values.numel() > 0]:
        found_inf.masked_fill_(~torch.stack(bounds).sum().isfinite(), 1)
    multiply(waiting, inverse)


def written_out(gradient: Tensor) -> Tensor:
    return gradient.written_out() if isinstance(gradient, PendingGradient) else gradient


def stacks(
    gradients: Sequence[PendingGradient],
) -> Iterator[tuple[RowGradients, list[int], list[int]]]:
    """The fewest kernel calls for them, each with positions in `gradients` and first keys."""
    together: dict[tuple[RowGradients, ...], list[tuple[int, int]]] = {}
    for position, gradient in enumerate(gradients):
        parts = gradient.parts
        if len(parts) == 1 or len({(p.first_key, p.gradients.skipped_key) for p in parts}) == 1:
            sources = tuple([part.gradients for part in parts])
            together.setdefault(sources, []).append((parts[0].first_key, position))
        else:
            yield gradient.alone(), [position], [0]
    for sources, tables in together.items():
        tables.sort(key=lambda table: (table[0], gradients[table[1]].shape[0]))
        yield joined(sources), [position for _, position in tables], [key for key, _ in tables]
