"""Calls of word2vec_step_, and their float64 reference."""

import contextlib
import dataclasses
from collections.abc import Callable

import numpy as np
import torch

from support.cases import assert_each, naming
from support.compare import assert_same_bits
from support.layouts import (
    assert_gaps_untouched,
    contiguous,
)

ops = torch.ops.gpuops

MAX_WORD2VEC_WIDTH = 4096


@contextlib.contextmanager
def deterministic(enabled=True):
    mode = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error" if enabled else "default")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)


@dataclasses.dataclass(frozen=True)
class Step:
    """A call of word2vec_step_. Each example draws its counts from the two inclusive ranges."""

    examples: int = 12
    width: int = 8
    inputs: tuple[int, int] = (1, 1)
    targets: tuple[int, int] = (4, 4)
    hierarchical: bool = False
    disjoint: bool = False  # no two examples share a written row, so they may run concurrently
    update_out: bool = True
    rows: int = 5  # of w_in; w_out has one more. With `disjoint`, for each example.
    in_layout: Callable = contiguous
    out_layout: Callable = contiguous
    list_layout: Callable = contiguous
    id_dtype: torch.dtype = torch.int64
    offset_dtype: torch.dtype = torch.int64
    label_dtype: torch.dtype = torch.float32
    lr_dtype: torch.dtype = torch.float32

    def arguments(self, device):
        w_in, inputs, input_offsets = self._side(self.inputs, self.rows, self.disjoint)
        w_out, targets, target_offsets = self._side(
            self.targets, self.rows + 1, self.disjoint and self.update_out
        )
        if self.hierarchical:
            labels = torch.randint(2, targets.shape)
        else:
            labels = torch.isin(torch.arange(len(targets)), target_offsets)

        def listed(values, dtype):
            return self.list_layout(values.to(device, dtype))

        return {
            "w_in": self.in_layout(w_in.to(device)),
            "w_out": self.out_layout(w_out.to(device)),
            "inputs": listed(inputs, self.id_dtype),
            "input_offsets": listed(input_offsets, self.offset_dtype),
            "targets": listed(targets, self.id_dtype),
            "labels": listed(labels, self.label_dtype),
            "target_offsets": listed(target_offsets, self.offset_dtype),
            "lr": ((1 + torch.rand(())) / self._damping()).to(device, self.lr_dtype),
        }

    def _damping(self):
        """Steps that overshoot would amplify rounding errors."""
        return 4 * max(self.width, 1) ** 0.5 * max(self.inputs[1], self.targets[1] / 4, 1)

    def _side(self, count_range, rows, private):
        counts = torch.randint(count_range[0], count_range[1] + 1, [self.examples])
        owners = torch.repeat_interleave(counts)
        ids = torch.randint(rows, owners.shape) + owners * rows * private
        table = torch.randn(rows * (max(self.examples, 1) if private else 1), self.width)
        offsets = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
        return table / max(self.width, 1) ** 0.25, ids, offsets

    def run(self, arguments):
        with deterministic(not self.disjoint):
            return ops.word2vec_step_(**arguments, update_out=self.update_out)


def stepped(arguments, update_out=True):
    """The two tables and the loss after the examples, taken in order and in float64."""
    w_in, w_out, labels, lr = (
        arguments[name].cpu().double().numpy() for name in ("w_in", "w_out", "labels", "lr")
    )
    inputs, input_offsets, targets, target_offsets = (
        arguments[name].tolist()
        for name in ("inputs", "input_offsets", "targets", "target_offsets")
    )
    loss = 0.0
    for example in range(len(input_offsets) - 1):
        words = inputs[input_offsets[example] : input_offsets[example + 1]]
        if not words:
            continue
        hidden = w_in[words].mean(0)
        error = np.zeros_like(hidden)
        for place in range(target_offsets[example], target_offsets[example + 1]):
            row, label = w_out[targets[place]], labels[place]
            score = hidden @ row
            loss += np.logaddexp(0, score) - label * score
            step = lr * (label - np.exp(-np.logaddexp(0, -score)))
            error += step * row
            if update_out:
                row += step * hidden
        np.add.at(w_in, words, error)
    return {"w_in": w_in, "w_out": w_out, "loss": np.float64(loss)}


def assert_stepped(arguments, loss, expected):
    __tracebackhide__ = True
    assert (loss.shape, loss.dtype, loss.device) == ((), torch.float32, arguments["w_in"].device)
    for name, ours in {**arguments, "loss": loss}.items():
        if name in expected:
            with naming(name):
                exact = torch.tensor(expected[name])
                torch.testing.assert_close(ours.cpu().double(), exact, rtol=1e-5, atol=4e-6)


def check_step(step, device):
    arguments = step.arguments(device)
    expected = stepped(arguments, step.update_out)
    w_out = arguments["w_out"].clone()
    assert_stepped(arguments, step.run(arguments), expected)
    assert_gaps_untouched(arguments["w_in"])
    assert_gaps_untouched(arguments["w_out"])
    if not step.update_out:
        assert_same_bits(arguments["w_out"], w_out)


def check_steps(steps, device):
    __tracebackhide__ = True
    assert_each(steps, lambda step: check_step(step, device))
