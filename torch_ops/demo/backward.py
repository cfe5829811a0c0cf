"""Measure the word embedding's backward alone: its accuracy and its time."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from torch_ops.demo.model import LanguageModel
from torch_ops.demo.timing import time_rounds

ROUNDS = 40
CALLS_A_ROUND = 10  # Back to back, so that waiting for the GPU is a small part of the time.


@dataclass(frozen=True)
class BackwardResult:
    gradient_error: float
    seconds: list[float]  # a call, in each round


def measure_backward(models: Sequence[LanguageModel], batch: Tensor) -> list[BackwardResult]:
    """Give every model's word embedding the same ids and the same real incoming gradient."""
    ids, targets = batch[:, :-1].contiguous(), batch[:, 1:]
    source = models[0]
    word_vectors = source.words(ids)
    (incoming,) = torch.autograd.grad(source.loss(word_vectors, targets), word_vectors)
    exact = torch.zeros_like(source.words.weight, dtype=torch.float64)
    exact.index_add_(0, ids.flatten(), incoming.flatten(0, 1).double())

    backwards = [_backward_of(model.words, ids, incoming) for model in models]
    errors = [worst_row_error(backward(), exact) for backward in backwards]
    jobs = [functools.partial(_repeat, backward) for backward in backwards]
    for job in jobs:
        job()
    seconds = time_rounds(jobs, range(ROUNDS), batch.device)
    return [
        BackwardResult(error, [total / CALLS_A_ROUND for total in totals])
        for error, totals in zip(errors, seconds, strict=True)
    ]


def worst_row_error(gradient: Tensor, exact: Tensor) -> float:
    """The largest relative error of a row: one figure for the table would hide a wrong rare row."""
    errors = torch.linalg.vector_norm(gradient.double() - exact, dim=1)
    sizes = torch.linalg.vector_norm(exact, dim=1).clamp(min=torch.finfo(torch.float32).tiny)
    return float((errors / sizes).max())


def _backward_of(table: nn.Embedding, ids: Tensor, incoming: Tensor) -> Callable[[], Tensor]:
    rows = table(ids)
    return lambda: torch.autograd.grad(rows, table.weight, incoming, retain_graph=True)[0]


def _repeat(backward: Callable[[], Tensor]) -> None:
    for _ in range(CALLS_A_ROUND):
        backward()
