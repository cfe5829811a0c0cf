"""Example calls of the aggregates."""

import torch

from support.catalog import Input, example, floats, ids

PAIRS = [floats("length"), floats("rows", "columns")]


def one_example_of(dim):
    """Offsets that make a single example, whose bits no concurrent one can change."""
    return Input((2,), lambda _, size_of: torch.tensor([0, size_of[dim]]))


@example("multi_dot", PAIRS, PAIRS)
def dots(xs: list[torch.Tensor], ys: list[torch.Tensor]):
    return torch.ops.gpuops.multi_dot(xs, ys)


@example("multi_axpy_", PAIRS, PAIRS, floats(2), writes=["ys"])
def axpys(ys: list[torch.Tensor], xs: list[torch.Tensor], alpha):
    torch.ops.gpuops.multi_axpy_(ys, xs, alpha)


@example(
    "multi_mm",
    [floats("rows", "depth"), floats("columns", "length")],
    [floats("depth", "columns"), floats("length", "width")],
)
def products(lhs: list[torch.Tensor], rhs: list[torch.Tensor]):
    return torch.ops.gpuops.multi_mm(lhs, rhs)


@example(
    "word2vec_step_",
    floats("words", "width"),
    floats("nodes", "width"),
    ids("inputs", below="words"),
    one_example_of("inputs"),
    ids("targets", below="nodes"),
    Input(("targets",), lambda shape, _: torch.rand(shape)),
    one_example_of("targets"),
    floats(),
    writes=["w_in", "w_out"],
)
def word2vec_step(w_in, w_out, inputs, input_offsets, targets, labels, target_offsets, lr):
    torch.ops.gpuops.word2vec_step_(
        w_in, w_out, inputs, input_offsets, targets, labels, target_offsets, lr
    )
