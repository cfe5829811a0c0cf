"""`scatter` against PyTorch's atomics and its deterministic mode."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import torch_ops
from benchmarks.checks import check_close, check_equal, poison_next_allocation, sum_tolerance
from benchmarks.compiled import compiled
from benchmarks.families.scatter.workloads import Workload, draw_index, draw_normal
from benchmarks.precompile import compile_ahead
from benchmarks.rotation import input_set_count
from benchmarks.suite import COMPILE, EAGER, OURS, Call, Trial

INDEX_ADD = "index_add_"
DETERMINISTIC = "deterministic"


def with_scatter_reduce(src: Tensor, index: Tensor, size: int, reduce: str) -> Tensor:
    out, spread = src.new_zeros(size, src.shape[1]), index[:, None].expand_as(src)
    if reduce == "sum":
        return out.scatter_add_(0, spread, src)
    return out.scatter_reduce_(0, spread, src, reduce, include_self=False)


def with_index_add(src: Tensor, index: Tensor, size: int, reduce: str) -> Tensor:
    out = src.new_zeros(size, src.shape[1])
    if reduce == "sum":
        return out.index_add_(0, index, src)
    return out.index_reduce_(0, index, src, reduce, include_self=False)


def in_deterministic_mode(src: Tensor, index: Tensor, size: int, reduce: str) -> Tensor:
    torch.use_deterministic_algorithms(True)
    try:
        return with_scatter_reduce(src, index, size, reduce)
    finally:
        torch.use_deterministic_algorithms(False)


def check_scatter(actual: Tensor, src: Tensor, index: Tensor, reduce: str) -> None:
    exact = with_scatter_reduce(src.double(), index, len(actual), reduce)
    magnitude = with_scatter_reduce(src.double().abs_(), index, len(actual), reduce)
    check_close(actual, exact, src.dtype, sum_tolerance(exact, magnitude, src.dtype))


def _inputs(workload: Workload, device: torch.device, seed: int) -> tuple[Tensor, Tensor]:
    generator = torch.Generator(device).manual_seed(seed)
    src = draw_normal(workload, generator, workload.ids, workload.width)
    return src, draw_index(workload, generator)


def _floor_bytes(workload: Workload) -> int:
    return (workload.ids + workload.rows) * workload.row_bytes + 8 * workload.ids


def _input_sets(workload: Workload, device: torch.device) -> list[tuple[Tensor, Tensor]]:
    count = input_set_count(_floor_bytes(workload), device)
    return [_inputs(workload, device, seed) for seed in range(count)]


def _trial(
    peers: dict[str, Callable[..., Tensor]], workload: Workload, device: torch.device
) -> Trial:
    sets = _input_sets(workload, device)
    contenders = {
        name: [partial(function, *inputs, workload.rows, workload.reduce) for inputs in sets]
        for name, function in {OURS: torch_ops.scatter, **peers}.items()
    }

    def check() -> None:
        poison_next_allocation((workload.rows, workload.width), workload.dtype, device)
        check_scatter(contenders[OURS][0](), *sets[0], workload.reduce)

    return Trial(contenders, check, _floor_bytes(workload))


def against_atomics(workload: Workload, device: torch.device) -> Trial:
    peers: dict[str, Callable[..., Tensor]] = {
        EAGER: with_scatter_reduce,
        INDEX_ADD: with_index_add,
        COMPILE: compiled(with_scatter_reduce),
    }
    return _trial(peers, workload, device)


def against_deterministic_mode(workload: Workload, device: torch.device) -> Trial:
    return _trial({DETERMINISTIC: in_deterministic_mode}, workload, device)


def precompile(workload: Workload, device: torch.device) -> None:
    compile_ahead(
        with_scatter_reduce, *_inputs(workload, device, 0), workload.rows, workload.reduce
    )


def backward(workload: Workload, device: torch.device) -> Trial:
    """The gather that the gradient of a sum is."""
    generator = torch.Generator(device).manual_seed(0)
    grad = draw_normal(workload, generator, workload.rows, workload.width)
    count = input_set_count(_floor_bytes(workload), device)
    indices = [draw_index(workload, generator) for _ in range(count)]
    ours: list[Callable[[], Tensor]] = [
        partial(torch.ops.gpuops._propagate, grad, index, None, workload.ids) for index in indices
    ]
    eager: list[Call] = [partial(grad.index_select, 0, index) for index in indices]
    return Trial(
        {OURS: ours, EAGER: eager},
        lambda: check_equal(ours[0](), grad[indices[0]]),
        _floor_bytes(workload),
    )
