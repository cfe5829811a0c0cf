"""EmbeddingTables gives what a loop of bags gives, and is an ordinary module."""

import copy
import io

import pytest
import torch
from support.compare import assert_rounded_once, assert_same_bits
from support.execution import assert_device_assertion
from support.tables import SHAPES, StockTables, dense_gradients, draw_bags, loss_of, make_layer
from torch import nn
from torch.testing import assert_close

import torch_ops
from torch_ops import optim
from torch_ops.nn import EmbeddingTables

WIDTHS = [(50, width) for width in (1, 8, 3, 128, 260, 1030)]


@pytest.mark.sanitize
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize(("batch", "longest"), [(0, 1), (700, 2), (3, 1500)])
def test_any_widths_and_modes_are_summed_in_float32(device, dtype, batch, longest):
    layer = make_layer(device, dtype, ["sum", "mean"] * 3, WIDTHS, [5, 0, 1, 2, 3, 4, 1])
    for table in layer.parameters():
        table.data = (table.data * 4).round()
    bags = draw_bags(layer, batch, longest)
    exact = StockTables(layer).double()(*bags).detach()
    slack = exact.abs() * 2 * torch.finfo(torch.promote_types(dtype, torch.float32)).eps
    assert_rounded_once(layer(*bags).detach(), exact, slack)


@pytest.mark.cuda
@pytest.mark.sanitize
@pytest.mark.parametrize("count", [5, 128, 129])
def test_features_with_the_longest_bags_may_go_first(count):
    layer = make_layer(
        "cuda", shapes=[(50, 8), (30, 4)] * 3, features=[i % 6 for i in range(count)]
    )
    for table in layer.parameters():
        table.data = (table.data * 4).round()
    batch = 24_000 // count
    lengths = torch.tensor([1, 2, 20, 0, 2], device="cuda").repeat(count)[:count]
    offsets = nn.functional.pad(lengths.repeat_interleave(batch).cumsum(0), (1, 0))
    ids = torch.randint(30, [offsets[-1]], device="cuda")
    with torch.no_grad():
        [plan] = torch_ops.plans(layer, ids, offsets)
        assert plan.details["orders_features"] == (count <= 128)
        assert torch.equal(layer(ids, offsets), StockTables(layer)(ids, offsets))


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("has_offsets", [False, True])
@pytest.mark.parametrize("index_dtype", [torch.int32, torch.int64])
def test_weights_and_their_gradient(device, waits, has_offsets, index_dtype):
    layer = make_layer(device)
    stock = StockTables(layer)
    _owner = optim.SGD(layer.parameters()) if waits else None
    bags = draw_bags(layer) if has_offsets else (torch.randint(7, (4, 5), device=device).t(), None)
    bags = [None if each is None else each.to(index_dtype) for each in bags]
    weights = torch.randn(bags[0].shape, device=device)
    results = []
    for module in (layer, stock):
        own = weights.clone().requires_grad_()
        (loss := loss_of(module, *bags, own)).backward()
        results.append([loss, own.grad, *dense_gradients(module)])
    assert_close(*results)


def test_a_bag_has_the_same_bits_in_any_batch_and_in_embedding_bag(device):
    layer = make_layer(device, shapes=[(100, 24), (100, 5)], features=None)
    ids, offsets = draw_bags(layer, 40, 300)
    alone = torch_ops.embedding_bag(layer[0].weight, ids[: offsets[1]], offsets[:1], mode="sum")
    assert_same_bits(layer(ids, offsets)[:1, :24].detach(), alone.detach())


@pytest.mark.parametrize("waits", [False, True])
def test_higher_derivatives(device, waits):
    layer = make_layer(device, torch.float64, shapes=[(3, 2), (4, 1)], features=[0, 1, 0])
    _owner = optim.SGD(layer.parameters()) if waits else None
    ids, offsets = draw_bags(layer, 2, 3)
    weights = torch.randn(len(ids), dtype=torch.float64, device=device, requires_grad=True)

    def pool(weights, *tables):
        named = {f"{i}.weight": table for i, table in enumerate(tables)}
        return torch.func.functional_call(layer, named, (ids, offsets, weights))

    inputs = (weights, *layer.parameters())
    assert torch.autograd.gradcheck(pool, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(pool, inputs)
    assert {table.grad for table in layer.parameters()} == {None}


def test_per_sample_gradients(device):
    layer = make_layer(device)
    _owner = optim.SGD(layer.parameters())
    ids = torch.randint(7, (3, 2, 4), device=device)

    def loss(tables, ids):
        return torch.func.functional_call(layer, tables, ids).sin().sum()

    batched = torch.vmap(torch.func.grad(loss), (None, 0))(dict(layer.named_parameters()), ids)
    stock = StockTables(layer)
    stock(ids[1]).sin().sum().backward()
    assert_close([each[1] for each in batched.values()], dense_gradients(stock))


def test_state_dict_is_that_of_a_list_of_bags(device):
    layer = make_layer(device)
    bags = nn.ModuleList(nn.EmbeddingBag(*shape, mode="sum", device=device) for shape in SHAPES)
    bags.load_state_dict(layer.state_dict())
    assert_close(bags.state_dict(), layer.state_dict())
    on_meta = make_layer("meta")
    assert on_meta(torch.empty(5, 4, dtype=torch.int64, device="meta")).shape == (5, 29)
    on_meta.to_empty(device=device).load_state_dict(bags.state_dict())
    inputs = draw_bags(layer)
    assert_close(on_meta(*inputs), layer(*inputs))
    assert EmbeddingTables.from_bags(bags)[1].weight is bags[1].weight
    assert list(layer[1:]) == list(layer)[1:]


def test_copies_and_moves_keep_values_and_gradients(device):
    layer = make_layer("cpu")
    stock, _owner = StockTables(layer), optim.SGD(layer.parameters())
    bags = draw_bags(layer)
    for module in (layer, stock):
        loss_of(module, *bags).backward()
    torch.save(layer, saved := io.BytesIO())
    saved.seek(0)
    for twin in (copy.deepcopy(layer), torch.load(saved, weights_only=False)):
        assert_close(twin(*bags), stock(*bags))
    moved = [module.to(device, torch.float64) for module in (layer, stock)]
    assert_close(*map(dense_gradients, moved), rtol=1e-5, atol=1e-5)


@pytest.mark.torch_internals
@pytest.mark.usefixtures("fresh_compiler")
@pytest.mark.parametrize("fullgraph", [False, True])
def test_compiled_training(device, fullgraph):
    layer = make_layer(device, mode=["sum", "mean", "sum"])
    stock = StockTables(layer)
    ours, theirs = optim.SGD(layer.parameters(), 0.1), torch.optim.SGD(stock.parameters(), 0.1)
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(loss_of, fullgraph=fullgraph, dynamic=True, backend=backend)
    for batch in (5, 8):
        bags = draw_bags(layer, batch)
        compiled(layer, *bags).backward()
        loss_of(stock, *bags).backward()
        assert (type(layer[0].weight.grad) is torch.Tensor) == fullgraph
        for optimizer in (ours, theirs):
            optimizer.step()
            optimizer.zero_grad()
    assert_close(layer.state_dict(), stock.state_dict())


@pytest.mark.torch_internals
@pytest.mark.parametrize("strict", [False, True])
def test_export(device, strict):
    layer = make_layer(device)
    _owner = optim.SGD(layer.parameters())
    shapes = [{0: torch.export.Dim.DYNAMIC}] * 2
    program = torch.export.export(layer, draw_bags(layer), dynamic_shapes=shapes, strict=strict)
    bags = draw_bags(layer, 13)
    assert_close(program.module()(*bags), layer(*bags))


@pytest.mark.torchscript
@pytest.mark.parametrize("features", [None, [2, 0]])
def test_torchscript(device, features):
    layer = make_layer(device, features=features)
    _owner = optim.SGD(layer.parameters())
    bags = draw_bags(layer)
    for made in (torch.jit.script(layer), torch.jit.trace(layer, draw_bags(layer, 3))):
        assert_close(made(*bags), layer(*bags))


@pytest.mark.parametrize("bad", [7, -1, 2**32 + 1])
def test_an_id_past_its_own_table_raises(bad):
    with pytest.raises(IndexError, match=str(bad)):
        make_layer("cpu")(torch.tensor([[bad, 0, 0, 0]]))


@pytest.mark.cuda
def test_an_id_past_its_own_table_asserts():
    assert_device_assertion(
        "layer = torch_ops.nn.EmbeddingTables([(7, 4), (300, 4)], device='cuda')",
        "layer(torch.tensor([[7, 0]], device='cuda'))",
    )


def test_bad_arguments_are_named(device):
    layer = make_layer(device, mode="mean")
    ids, offsets = draw_bags(layer)
    with pytest.raises(RuntimeError, match=r"features \* batch \+ 1"):
        layer(ids, offsets[:-1])
    with pytest.raises(RuntimeError, match=r"\[batch, 4\]"):
        layer(ids)
    with pytest.raises(RuntimeError, match="per_sample_weights"):
        layer(ids, offsets, torch.ones(len(ids), device=device))
    with pytest.raises(ValueError, match=r"features must list tables in \[0, 3\)"):
        make_layer(device, features=[3])
    with pytest.raises(ValueError, match="mode='max'"):
        make_layer(device, mode="max")
    with pytest.raises(ValueError, match="padding_idx"):
        EmbeddingTables.from_bags([nn.EmbeddingBag(3, 2, padding_idx=0)])


@pytest.mark.torch_internals
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda layer: layer.append(nn.EmbeddingBag(3, 2, mode="max")), "table 3 has mode='max'"),
        (lambda layer: setattr(layer[1], "max_norm", 1.0), "table 1 has padding_idx, max_norm"),
        (lambda layer: nn.utils.spectral_norm(layer[0]), "a weight that a hook computes"),
    ],
)
def test_a_bag_that_changed_is_refused(change, words):
    layer = make_layer("cpu")
    bags = draw_bags(layer)
    change(layer)
    with pytest.raises(ValueError, match=words):
        layer(*bags)
