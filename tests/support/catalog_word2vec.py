"""An example call of word2vec_step_."""

import torch

from support.catalog import Input, example, floats, ids


def one_example_of(dim):
    """Offsets that make a single example, whose bits no concurrent one can change."""
    return Input((2,), lambda _, size_of: torch.tensor([0, size_of[dim]]))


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
