"""A bad call names the operator, the argument and what came."""

import pytest
import torch
from support.execution import assert_device_assertion
from support.refusals import refused
from support.schemas import assert_schema_is

from torch_ops import Graph, propagate, scatter, scatter_softmax, segment_reduce

ops = torch.ops.gpuops


@pytest.mark.parametrize(
    "schema",
    [
        'scatter(Tensor src, Tensor index, SymInt size, str reduce="sum", *, int dim=0) -> Tensor',
        'segment_reduce(Tensor src, Tensor offsets, str reduce="sum", *, int dim=0) -> Tensor',
        "scatter_softmax(Tensor src, Tensor index, SymInt size, *, int dim=0) -> Tensor",
        'propagate(Tensor x, Tensor source, Tensor target, SymInt size, str reduce="sum", *, '
        "Tensor? weight=None) -> Tensor",
    ],
)
def test_schema(schema):
    assert_schema_is(schema)


def test_bad_arguments(device):
    x, index = torch.ones(3, 2, device=device), torch.zeros(3, dtype=torch.long, device=device)
    for function, arguments, options, words in [
        (scatter, (x, index, 2, "max"), {}, ["reduce", "amax", '"max"']),
        (scatter, (x, index[:2], 2), {}, ["index", "3 slices of src", "[2]"]),
        (scatter, (x, index[:, None], 2), {}, ["index", "1-d", "[3, 1]"]),
        (scatter, (x, index.short(), 2), {}, ["index", "int64", "int16"]),
        (scatter, (x, index, -1), {}, ["size", "-1"]),
        (scatter, (x, index, 2**32), {}, ["size", "at most"]),
        (scatter, (x[0, 0], index, 2), {}, ["src", "0-d"]),
        (scatter, (x.int(), index, 2, "mean"), {}, ["mean", "src", "int32"]),
        (scatter, (x.cfloat(), index, 2), {}, ["src", "complex64"]),
        (scatter_softmax, (x.int(), index, 2), {}, ["src", "int32"]),
        (segment_reduce, (x, index[:0]), {}, ["offsets", "empty"]),
        (segment_reduce, (x, index.float()), {}, ["offsets", "float32"]),
        (propagate, (x, index, index[:2], 2), {}, ["target", "source", "[2]"]),
        (propagate, (x, index, index, 2), {"weight": x}, ["weight", "heads", "[3, 2]"]),
        (propagate, (x, index, index, 2), {"weight": x[:2, 0]}, ["weight", "3 edges", "[2]"]),
        (propagate, (x, index, index, 2), {"weight": index}, ["weight", "int64"]),
    ]:
        with refused(words, f"gpuops::{function.__name__}:", words, []):
            function(*arguments, **options)
    with pytest.raises(IndexError, match="dim must be from -2 to 1"):
        scatter(x, index, 2, dim=2)


@pytest.mark.parametrize("bad", [-1, 3, 2**32 + 1])
def test_a_bad_index_on_the_cpu(bad):
    x, good, wrong = torch.ones(3, 2), torch.arange(3), torch.tensor([0, bad, 1])
    for name, call in [
        ("scatter: index", lambda: scatter(x, wrong, 3)),
        ("scatter_softmax: index", lambda: scatter_softmax(x, wrong, 3)),
        ("propagate: source", lambda: propagate(x, wrong, good, 3)),
        ("propagate: target", lambda: propagate(x, good, wrong, 3)),
        ("source", lambda: Graph(wrong, good, 3, 3)),
        ("offsets", lambda: segment_reduce(x[:2], wrong)),
    ]:
        with pytest.raises(IndexError, match=f"{name} has {bad} at position 1"):
            call()


def test_offsets_that_decrease():
    with pytest.raises(RuntimeError, match="offsets must not decrease"):
        segment_reduce(torch.ones(3), torch.tensor([0, 2, 1]))


def test_groups_of_other_edges_on_the_cpu():
    index = torch.arange(3)
    groups = ops._group_edges(index, index.flip(0), 3, 3)
    for wrong in (groups, groups + 100, groups[:-1]):
        with pytest.raises(RuntimeError, match="by_target"):
            ops._propagate(torch.ones(3), index, index, 3, by_target=wrong)


@pytest.mark.cuda
@pytest.mark.parametrize(
    "statement",
    [
        "index[-1] = 2**32 + 1; ops.scatter(x, index, 5)",
        "index[7] = -1; ops.propagate(x, index, index.abs(), 5)",
        "index[-1] = 20_000; ops._propagate(x, index, None, 20_000)",
        "ops.segment_reduce(x, torch.tensor([0, 20_001], device='cuda'))",
        "ops._propagate(x, index, index, 5, by_target=ops._group_edges(index, index, 5, 5) + 2)",
    ],
)
def test_a_bad_value_on_cuda(statement):
    setup = "x = torch.ones(20_000, device='cuda'); index = torch.randint(5, x.shape).cuda()"
    assert_device_assertion(setup, statement)
