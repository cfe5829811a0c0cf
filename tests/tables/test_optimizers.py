"""The optimizers give the results and the state dicts of their namesakes."""

import copy
from pathlib import Path

import pytest
import torch
from support.compare import assert_same_bits
from support.tables import NAMESAKES, StockTables, draw_bags, loss_of, make_layer
from torch import nn
from torch.testing import assert_close

from torch_ops import optim
from torch_ops._rows.lookup import Layer
from torch_ops.nn import EmbeddingTables

each_optimizer = pytest.mark.parametrize("kind", NAMESAKES, ids=lambda kind: kind.__name__)
OPTIONS = [
    *((kind, {}) for kind in NAMESAKES),
    (optim.SGD, {"momentum": 0.9, "dampening": 0.2}),
    (optim.SGD, {"momentum": 0.9, "nesterov": True, "maximize": True}),
    (optim.Adagrad, {"lr_decay": 0.3, "initial_accumulator_value": 0.5, "eps": 0.1}),
    (optim.SparseAdam, {"betas": (0.5, 0.8), "eps": 0.1, "maximize": True}),
]


def train(module, optimizer, batches):
    for bags in batches:
        optimizer.zero_grad()
        loss_of(module, *bags).backward()
        optimizer.step()


@pytest.mark.parametrize("gradients", ["waiting", "sparse", "dense"])
@pytest.mark.parametrize(("kind", "options"), OPTIONS)
def test_results_are_the_namesakes(device, kind, options, gradients):
    layer = make_layer(device, torch.float64, ["sum", "mean", "sum"])
    stock = StockTables(layer, sparse=True)
    ours = layer if gradients == "waiting" else StockTables(layer, gradients == "sparse")
    batches = [draw_bags(layer) for _ in range(4)]
    train(ours, kind(ours.parameters(), 0.1, **options), batches)
    train(stock, NAMESAKES[kind](stock.parameters(), 0.1, **options), batches)
    assert_close(ours.state_dict(), stock.state_dict())


@each_optimizer
@pytest.mark.sanitize
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("widths", [(16, 16, 16), (128, 64, 8), (1, 8, 3), (1032, 260, 4)])
@pytest.mark.parametrize(("batch", "longest"), [(50, 1), (1500, 20)])
def test_every_width_and_length_of_run(device, kind, dtype, widths, batch, longest):
    """Gradients are whole numbers, so that their sums are exact in any order."""
    layer = make_layer(device, dtype, shapes=list(zip((2, 3000, 40), widths, strict=True)))
    stock = StockTables(layer, sparse=True).double()
    ours = kind(layer.parameters(), 0.25, stochastic_rounding=False)
    theirs = NAMESAKES[kind](stock.parameters(), 0.25)
    bags = draw_bags(layer, batch, longest)
    grad = torch.randint(-3, 4, layer(*bags).shape, device=device)
    layer(*bags).backward(grad.to(dtype))
    stock(*bags).backward(grad.double())
    ours.step()
    theirs.step()
    assert_close(layer.state_dict(), stock.to(dtype).state_dict())


@pytest.mark.parametrize("kind", [optim.SGD, optim.Adagrad])
@pytest.mark.parametrize("maximize", [False, True])
def test_a_whole_model_with_dense_gradients(device, kind, maximize):
    model = nn.Sequential(nn.Conv2d(2, 3, 2), nn.PReLU(), nn.Flatten(), nn.Linear(12, 1))
    model.register_parameter("scalar", nn.Parameter(torch.tensor(2.0)))
    model.to(device, torch.float64, memory_format=torch.channels_last)
    stock = copy.deepcopy(model)
    x = torch.randn(4, 2, 3, 3, dtype=torch.float64, device=device)
    for module, make in ((model, kind), (stock, NAMESAKES[kind])):
        optimizer = make(module.parameters(), 0.1, weight_decay=0.1, maximize=maximize)
        for _ in range(3):
            optimizer.zero_grad()
            optimizer.step(lambda m=module: (m(x) * m.scalar).sin().sum().backward())
    assert_close(model.state_dict(), stock.state_dict())


def one_row(device, width, value, dtype=torch.float32):
    layer = EmbeddingTables([(1, width)], device=device, dtype=dtype)
    nn.init.constant_(layer[0].weight, value)
    return layer, torch.zeros(1, 1, dtype=torch.int64, device=device)


def test_two_backwards_make_one_update(device):
    layer, ids = one_row(device, 1, 0.0)
    optimizer = optim.Adagrad(layer.parameters(), lr=1)
    for _ in range(2):
        layer(ids).sum().backward()
    optimizer.step()
    assert (optimizer.state[layer[0].weight]["sum"].item(), layer[0].weight.item()) == (4, -1)


def test_rowwise_state_is_a_mean_of_squares(device):
    layer, ids = one_row(device, 2, 0.0)
    optimizer = optim.RowwiseAdagrad(layer.parameters())
    layer(ids).backward(torch.tensor([[1.0, -1.0]], device=device))
    optimizer.step()
    assert optimizer.state[layer[0].weight]["sum"].tolist() == [1]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_small_updates_are_kept_and_repeat(device, dtype):
    def trained(steps, **options):
        layer, ids = one_row(device, 256, 1.0, dtype)
        optimizer = optim.SGD(layer.parameters(), lr=1e-4, **options)
        layer(ids).sum().backward()
        for _ in range(steps):
            optimizer.step()
        return layer[0].weight.detach()

    assert trained(1000).float().mean().item() == pytest.approx(0.9, abs=0.005)
    assert_same_bits(trained(50), trained(50))
    assert not torch.equal(trained(50), trained(50, seed=1))
    assert (trained(50, stochastic_rounding=False) == 1).all()


@each_optimizer
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("how", ["state dict", "deepcopy"])
def test_a_checkpoint_resumes_to_the_same_bits(device, kind, dtype, how):
    layer = make_layer(device, dtype)
    optimizer = kind(layer.parameters(), 0.01)
    batches = [draw_bags(layer) for _ in range(4)]
    train(layer, optimizer, batches[:2])
    twin, resumed = copy.deepcopy((layer, optimizer))
    if how == "state dict":
        resumed = kind(twin.parameters())
        resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    train(layer, optimizer, batches[2:])
    train(twin, resumed, batches[2:])
    assert_close(twin.state_dict(), layer.state_dict(), rtol=0, atol=0)
    assert_close(resumed.state_dict()["state"], optimizer.state_dict()["state"], rtol=0, atol=0)
    for state in resumed.state.values():
        assert {value.dtype for name, value in state.items() if name != "step"} <= {torch.float32}


@pytest.mark.parametrize(("kind", "options"), [o for o in OPTIONS if o[0] != optim.RowwiseAdagrad])
def test_state_dicts_go_to_and_from_the_namesake(device, kind, options):
    layer = make_layer(device, torch.float64)
    stock = StockTables(layer, sparse=True)
    ours = kind(layer.parameters(), 0.1, **options)
    theirs = NAMESAKES[kind](stock.parameters(), 0.1, **options)
    batches = [draw_bags(layer) for _ in range(2)]
    for _ in range(2):
        train(layer, ours, batches)
        train(stock, theirs, batches)
        our_state, their_state = copy.deepcopy((ours.state_dict(), theirs.state_dict()))
        assert our_state["param_groups"] == their_state["param_groups"]
        assert_close(our_state["state"], their_state["state"], check_layout=False)
        ours.load_state_dict(their_state)
        if "momentum" not in options:  # torch cannot add a sparse gradient to a dense buffer.
            theirs.load_state_dict(our_state)
    assert_close(layer.state_dict(), stock.state_dict())


def test_what_cannot_be_done_is_refused_before_any_update(device):
    layer = make_layer(device)
    before = copy.deepcopy(layer.state_dict())
    first, *rest = layer.parameters()
    optimizer = optim.Adagrad([{"params": [first]}, {"params": rest, "weight_decay": 0.1}])
    loss_of(layer, *draw_bags(layer)).backward()
    with pytest.raises(RuntimeError, match="weight_decay=0"):
        optimizer.step()
    assert_close(layer.state_dict(), before)
    with pytest.raises(ValueError, match="learning rate"):
        optim.SGD(layer.parameters(), lr=-1)
    with pytest.raises(ValueError, match="cannot be differentiated"):
        optim.SGD(layer.parameters(), differentiable=True)
    with pytest.raises(ValueError, match="complex64 parameters need torch"):
        optim.SGD([nn.Parameter(torch.ones(1, dtype=torch.complex64))])
    elementwise = optim.Adagrad(layer.parameters()).state_dict()
    with pytest.raises(ValueError, match=r"'sum' of parameter 0 must have shape \[7\]"):
        optim.RowwiseAdagrad(layer.parameters()).load_state_dict(elementwise)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_rounding_is_unbiased_and_leaves_exact_values(device, dtype):
    """On both sides of a power of two, among subnormals, and at the ends of the range."""
    limits = torch.finfo(dtype)
    values = [1.0, -1.0, 2 - limits.eps, 0.0, 2.0**-20, 300.0, limits.max, -torch.inf]
    start = torch.tensor(values, dtype=dtype, device=device).repeat(20_000, 1)
    table = nn.Parameter(start.clone())
    optimizer = optim.SGD([table], lr=0.3)
    table.grad = torch.zeros_like(table)
    optimizer.step()
    assert_same_bits(table.detach(), start)

    gaps = [limits.eps / 2, limits.eps, limits.eps, 2.0**-24, 2.0**-24, 256 * limits.eps]
    gaps = torch.tensor(gaps, device=device)
    table.grad[:, :6] = gaps
    optimizer.step()
    moved = (start.double() - table.detach().double())[:, :6] / gaps
    assert moved.mean(0).tolist() == pytest.approx([0.3] * 6, abs=0.015)
    assert ((moved >= 0) & (moved <= 1)).all()


def test_what_0_2_0_saved_opens():
    saved = torch.load(Path(__file__).parents[1] / "fixtures/v0.2.0/tables.pt", weights_only=False)
    layer, ids = saved["layer"], torch.tensor([[1, 0, 2]])
    assert layer(ids).tolist() == [[0.5, 0.5, 0.5, 1, 1]]
    resumed = optim.RowwiseAdagrad(layer.parameters())
    resumed.load_state_dict(copy.deepcopy(saved["state"]))
    assert saved["optimizer"].seed == 7
    for optimizer in (saved["optimizer"], resumed):
        optimizer.zero_grad()
        layer(ids).sum().backward()
        optimizer.step()
        assert optimizer.state[layer[0].weight]["sum"].tolist() == [0, 5, 1]


@pytest.mark.parametrize("width", [3, 8])
@pytest.mark.parametrize("rule", ["sgd", "adagrad"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.sanitize
def test_a_half_table_takes_a_float32_gradient_unrounded(device, dtype, rule, width):
    table = torch.zeros(5, width, dtype=dtype, device=device)
    ids = torch.randint(5, (3000, 1), device=device)
    grad = (torch.rand(3000, width, device=device) + 1) * 1e-10
    gradients, _ = Layer([table], [0], [0], [False]).by_rows([0], grad, ids, None, None)
    sums = torch.zeros(5, width, dtype=torch.float64, device=device)
    sums.index_add_(0, ids[:, 0], grad.double())
    if rule == "sgd":
        gradients.update([table], [0], rule, 1e6)
        assert_close(table, (-1e6 * sums).to(dtype))
    else:
        state = torch.zeros(5, width, device=device)
        gradients.update([table], [0], rule, 1.0, states=[state])
        assert_close(state, sums.square().float(), rtol=1e-5, atol=0)
