"""A patched table takes what the stock one takes: on our kernels if it can, else on PyTorch's."""

import itertools

import pytest
import torch
from export.tools import operators_dispatched
from patch.layers import (
    IDS,
    InterceptsLookup,
    both_tables,
    one_fake_rank,
    runs_on_gpuops,
    with_patched_copy,
)
from torch import nn
from torch.nn import functional
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor

import torch_ops
from torch_ops.nn import _coverage

FLAT_IDS, OFFSETS = IDS.flatten(), torch.tensor([0, 3, 3, 4, 8])
INDEX_DTYPES = [torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool]


def outcome(table, *inputs):
    """The output and the table's gradient, or the error."""
    try:
        output = table(*inputs)
        parts = list(output.unbind()) if output.is_nested else [output]
        if not output.requires_grad:
            return parts, None
        loss = sum(part.abs().square().sum() for part in parts)
        return parts, torch.autograd.grad(loss, table.weight)[0].to_dense()
    except Exception as error:
        return error


def assert_same_outcome(tables, *inputs):
    """Returns whether the stock table took the inputs."""
    expected, actual = (outcome(table, *inputs) for table in tables)
    if isinstance(expected, Exception):
        assert repr(actual) == repr(expected)
        return False
    if isinstance(actual, Exception):
        raise actual
    assert_close(actual, expected)
    return True


def jagged(device, values=FLAT_IDS, lengths=None):
    lengths = None if lengths is None else torch.tensor(lengths, device=device)
    return torch.nested.nested_tensor_from_jagged(values.to(device), OFFSETS.to(device), lengths)


@pytest.mark.parametrize("options", [{}, {"padding_idx": 1}], ids=str)
def test_jagged_ids_to_an_embedding(device, options):
    tables = with_patched_copy(nn.Embedding(10, 6, device=device, **options))
    ids = jagged(device)
    assert assert_same_outcome(tables, ids)
    assert tables[1](ids).shape == tables[0](ids).shape


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_strided_nested_ids_to_an_embedding(device):
    tables = with_patched_copy(nn.Embedding(10, 6, device=device).requires_grad_(False))
    ids = torch.nested.nested_tensor([IDS[0], IDS[1, :2]], device=device)
    assert assert_same_outcome(tables, ids)


@pytest.mark.parametrize("lengths", [None, [1, 0, 1, 2]], ids=["packed", "with_gaps"])
def test_jagged_ids_to_a_bag(device, lengths):
    tables = with_patched_copy(nn.EmbeddingBag(10, 6, device=device))
    ids = jagged(device, lengths=lengths)
    assert assert_same_outcome(tables, ids)
    assert runs_on_gpuops(tables[1], ids) is (lengths is None)


@pytest.mark.parametrize("scripted", [False, pytest.param(True, marks=pytest.mark.torchscript)])
@pytest.mark.parametrize("narrow", [torch.int16, torch.uint8])
def test_narrow_ids_or_offsets_to_a_bag(device, narrow, scripted):
    stock, patched = with_patched_copy(nn.EmbeddingBag(10, 6, device=device))
    tables = stock, torch.jit.script(patched) if scripted else patched
    ids, offsets = FLAT_IDS.to(device), OFFSETS.to(device)
    assert assert_same_outcome(tables, ids.to(narrow), offsets)
    assert assert_same_outcome(tables, ids, offsets.to(narrow))


def test_every_pair_of_index_dtypes(device):
    tables = with_patched_copy(nn.EmbeddingBag(10, 6, device=device))
    for dtypes in itertools.product(INDEX_DTYPES, repeat=2):
        inputs = FLAT_IDS.to(device, dtypes[0]), OFFSETS[:2].to(device, dtypes[1])
        if assert_same_outcome(tables, *inputs):
            assert runs_on_gpuops(tables[1], *inputs) is (set(dtypes) <= set(INDEX_DTYPES[:2]))


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_first_offset_above_zero(device, mode):
    stock, patched = with_patched_copy(nn.EmbeddingBag(10, 6, mode=mode, device=device))
    inputs = FLAT_IDS.to(device), torch.tensor([2, 5], device=device)
    if device == "cuda":
        assert_close(patched(*inputs), stock(*inputs))
        return
    for table in (stock, patched):
        with pytest.raises(RuntimeError, match="offsets"):
            table(*inputs)


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize(
    ("num_ids", "offsets", "include_last_offset"),
    [(0, [0, 0], False), (0, [], False), (0, [0], True), (8, [0, 8], False)],
)
def test_empty_bags(device, mode, num_ids, offsets, include_last_offset):
    bags = nn.EmbeddingBag(10, 6, mode=mode, include_last_offset=include_last_offset, device=device)
    inputs = FLAT_IDS[:num_ids].to(device), torch.tensor(offsets, dtype=torch.long, device=device)
    stock, patched = with_patched_copy(bags)
    assert_close(patched(*inputs), stock(*inputs))


@pytest.mark.parametrize("dtype", [torch.int8, torch.bool, torch.complex64, torch.float8_e4m3fn])
def test_table_that_takes_another_dtype_after_patch(device, dtype):
    tables = with_patched_copy(nn.Embedding(10, 6, device=device))
    values = torch.arange(60, device=device).view(10, 6).to(dtype)
    for table in tables:
        table.weight = nn.Parameter(values, requires_grad=False)
    assert assert_same_outcome(tables, IDS.to(device))


@pytest.mark.parametrize(
    "convert",
    [InterceptsLookup, lambda values: nn.Parameter(TwoTensor(values, values * 2))],
    ids=["function", "dispatch"],
)
def test_table_that_becomes_a_subclass_after_patch(convert):
    stock, patched = with_patched_copy(nn.Embedding(10, 6))
    stock.weight = patched.weight = convert(torch.randn(10, 6))
    assert_close(patched(IDS), stock(IDS))
    assert not runs_on_gpuops(patched)


@both_tables
def test_ids_that_intercept_functions(cls):
    class ReversedIds(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            if function in (functional.embedding, functional.embedding_bag):
                return function(IDS.flip(0), args[1])
            return super().__torch_function__(function, types, args, kwargs)

    stock, patched = with_patched_copy(cls(10, 6))
    assert_close(patched(IDS.as_subclass(ReversedIds)), stock(IDS.flip(0)))


@both_tables
def test_passive_subclass_stays_on_our_kernels(cls):
    class Tagged(torch.Tensor):
        pass

    stock, patched = with_patched_copy(cls(10, 6))
    ids = IDS.as_subclass(Tagged)
    assert runs_on_gpuops(patched, ids)
    assert type(patched(ids)) is type(stock(ids))


@both_tables
def test_norm_type_is_not_read_without_max_norm(cls):
    assert assert_same_outcome(with_patched_copy(cls(10, 6, norm_type=None)), IDS)


def test_meta_table_with_real_ids():
    stock, patched = with_patched_copy(nn.Embedding(10, 6, device="meta"))
    assert_close(patched(IDS), stock(IDS))


def test_table_with_no_rows_and_a_padding_idx(device):
    tables = with_patched_copy(nn.Embedding(0, 6, device=device).requires_grad_(False))
    for table in tables:
        table.padding_idx = 0
    assert assert_same_outcome(tables, IDS[:0].to(device))


@pytest.mark.cuda
def test_cuda_table_in_a_build_without_cuda(monkeypatch):
    tables = with_patched_copy(nn.Embedding(10, 6, device="cuda"))
    monkeypatch.setattr(_coverage, "_LACKS_CUDA_KERNELS", True)
    assert assert_same_outcome(tables, IDS.cuda())
    assert not runs_on_gpuops(tables[1], IDS.cuda())


@pytest.mark.parametrize(
    ("make", "most_ids"),
    [
        (lambda: nn.Embedding(10, 6), 4_000_000_000),
        (lambda: nn.EmbeddingBag(10, 6, mode="sum"), 4_000_000_000),
        (lambda: nn.EmbeddingBag(10, 6, mode="max"), 2**31 - 1),
    ],
    ids=["embedding", "sum", "max"],
)
def test_more_ids_than_our_kernels_take(make, most_ids):
    with torch.device("meta"):
        _, patched = with_patched_copy(make())
        assert runs_on_gpuops(patched, torch.empty(1, most_ids, dtype=torch.long))
        assert not runs_on_gpuops(patched, torch.empty(1, most_ids + 1, dtype=torch.long))


def test_more_rows_than_our_kernels_take():
    for rows in (4_000_000_000, 4_000_000_001):
        _, patched = with_patched_copy(nn.Embedding(rows, 1, device="meta"))
        assert runs_on_gpuops(patched, IDS.to("meta")) is (rows == 4_000_000_000)


def test_float32_per_sample_weights_on_a_half_table(device):
    stock, patched = with_patched_copy(nn.EmbeddingBag(10, 6, mode="sum", device=device).half())
    ids, factors = IDS.to(device), torch.rand(IDS.shape, device=device)
    assert_close(patched(ids, None, factors), stock.float()(ids, None, factors).half())


@both_tables
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_autocast(device, cls, dtype):
    stock, patched = with_patched_copy(cls(10, 6, device=device, dtype=dtype))
    with torch.autocast(device, torch.bfloat16):
        assert_close(patched(IDS[:, :2].to(device)), stock(IDS[:, :2].to(device)))


@pytest.mark.parametrize(
    ("cls", "options", "inputs"),
    [
        (nn.Embedding, {}, [[1, 2]]),
        (nn.Embedding, {}, [None]),
        (nn.Embedding, {}, [IDS.float()]),
        (nn.Embedding, {}, [IDS.short()]),
        (nn.Embedding, {"padding_idx": 10}, [IDS]),
        (nn.EmbeddingBag, {}, [FLAT_IDS]),
        (nn.EmbeddingBag, {}, [IDS, OFFSETS]),
        (nn.EmbeddingBag, {}, [IDS[None]]),
        (nn.EmbeddingBag, {}, [FLAT_IDS, OFFSETS[None]]),
        (nn.EmbeddingBag, {}, [IDS, None, torch.ones(2, 4)]),
        (nn.EmbeddingBag, {"mode": "sum"}, [IDS, None, torch.ones(2, 4).double()]),
        (nn.EmbeddingBag, {"mode": "median"}, [IDS]),
        (nn.EmbeddingBag, {"mode": "max", "sparse": True}, [IDS]),
        (nn.EmbeddingBag, {"mode": "max", "scale_grad_by_freq": True}, [IDS]),
    ],
)
def test_bad_call_raises_pytorchs_error(cls, options, inputs):
    tables = with_patched_copy(cls(10, 6))
    for table in tables:
        vars(table).update(options)
    assert not assert_same_outcome(tables, *inputs)


def test_each_call_decides_for_itself(device):
    stock, patched = with_patched_copy(
        nn.EmbeddingBag(10, 6, device=device), accumulate_into="grad"
    )
    ids, offsets = FLAT_IDS.to(device), OFFSETS.to(device)

    def train(table):
        for dtype in (torch.int16, torch.int64, torch.int16):
            table(ids.to(dtype), offsets).square().sum().backward()

    train(stock)
    assert "gpuops::embedding_bag_accumulate_" in operators_dispatched(lambda: train(patched))
    assert_close(patched.weight.grad, stock.weight.grad)


def test_plain_ids_to_a_dtensor_under_implicit_replication():
    with one_fake_rank() as mesh:
        from torch.distributed.tensor import DTensor
        from torch.distributed.tensor.experimental import implicit_replication

        values = torch.randn(10, 6)
        table = nn.Embedding.from_pretrained(DTensor.from_local(values, mesh))
        torch_ops.patch(table)
        assert runs_on_gpuops(table, DTensor.from_local(IDS, mesh))
        with implicit_replication():
            assert_close(table(IDS).to_local(), values[IDS])
