"""Gradients that wait for the step behave as gradients do, in everything that a loop does."""

import copy
import pickle

import pytest
import torch
from support.execution import forbid_host_sync
from support.memory import peak_cuda_bytes
from support.tables import NAMESAKES, StockTables, dense_gradients, draw_bags, loss_of, make_layer
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from torch_ops import optim
from torch_ops._rows.pending import is_waiting
from torch_ops.nn import EmbeddingTables

pytestmark = pytest.mark.torch_internals


def compare(device, step, *, waits=True, groups=list, dtype=torch.float32):
    """Runs `step(module, optimizer, batches)` and a step of Adagrad, thrice, on ours and stock."""
    layer = make_layer(device, dtype, ["sum", "mean", "sum"])
    stock = StockTables(layer)
    batches = [draw_bags(layer, batch) for batch in (9, 4, 6)]
    results = []
    for module, kind in ((layer, optim.Adagrad), (stock, torch.optim.Adagrad)):
        optimizer = kind(groups(module.parameters()), 0.1, initial_accumulator_value=1)
        returned = []
        for _ in range(3):
            returned.append(step(module, optimizer, batches))
            if module is layer:
                assert is_waiting(layer[0].weight.grad) == waits
            optimizer.step()
            optimizer.zero_grad()
        results.append((returned, module.state_dict()))
    assert_close(*results)


def backward(module, _optimizer, batches):
    loss_of(module, *batches[0]).backward()


def test_micro_batches(device):
    def step(module, _, batches):
        for bags in batches:
            loss_of(module, *bags).backward()
        loss_of(module, torch.ones(2, 4, dtype=torch.int64, device=device)).backward()

    compare(device, step)


def test_a_layer_used_twice(device):
    compare(device, lambda m, _, b: (loss_of(m, *b[0]) * loss_of(m, *b[1]) / 50).backward())


def test_a_table_in_two_layers_and_twice_in_one(device):
    def step(module, _, batches):
        ids = torch.tensor([[1, 2, 3], [3, 2, 1]], device=device)
        bags = [module[2], module[0], module[0]]
        if isinstance(module, EmbeddingTables):
            other = EmbeddingTables.from_bags(bags)(ids)
        else:
            other = torch.cat([bag.weight[ids[:, i]] for i, bag in enumerate(bags)], 1)
        (loss_of(module, *batches[0]) + other.cos().sum()).backward()

    compare(device, step)


@pytest.mark.parametrize("order", [1, -1])
def test_a_table_with_another_use(device, order):
    def step(module, _, batches):
        for loss in [loss_of(module, *batches[0]), module[0].weight.square().sum()][::order]:
            loss.backward()
        (loss_of(module, *batches[1]) + module[2].weight.sum()).backward()

    compare(device, step, waits=False)


@pytest.mark.parametrize("set_to_none", [False, True])
def test_zero_grad_drops_what_waits(device, set_to_none):
    def step(module, optimizer, batches):
        for clear in (optimizer.zero_grad, module.zero_grad):
            loss_of(module, *batches[1]).backward()
            clear(set_to_none=set_to_none)
        optimizer.step()
        loss_of(module, *batches[0]).backward()

    compare(device, step)


@pytest.mark.parametrize(
    ("clip", "norm_type", "waits"),
    [
        (optim.clip_grad_norm_, 2, True),
        (optim.clip_grad_norm_, "inf", False),
        (nn.utils.clip_grad_norm_, 2, False),
    ],
)
def test_clipping(device, clip, norm_type, waits):
    def step(module, _, batches):
        for bags in batches:
            loss_of(module, *bags).backward()
        own = clip if isinstance(module, EmbeddingTables) else nn.utils.clip_grad_norm_
        return [own(module.parameters(), limit, norm_type) for limit in (1e3, 2.0, 0.5)]

    compare(device, step, waits=waits)


def test_clipping_sparse_and_dense_gradients(device):
    layer = make_layer(device)
    mixed, stock = StockTables(layer, sparse=True), StockTables(layer)
    mixed[1].sparse = False
    bags = draw_bags(layer)
    results = []
    for module, clip in ((mixed, optim.clip_grad_norm_), (stock, nn.utils.clip_grad_norm_)):
        loss_of(module, *bags).backward()
        results.append([clip(module.parameters(), 0.5), *dense_gradients(module)])
    assert_close(*results)


def test_scaling_between_backwards(device):
    def step(module, _, batches):
        loss_of(module, *batches[0]).backward()
        for number, table in enumerate(module.parameters(), start=2):
            table.grad.mul_(number).div_(torch.tensor(8.0))
        if len(batches) == 3:
            loss_of(module, *batches[1]).backward()

    compare(device, step, waits=False)
    compare(device, lambda module, optimizer, batches: step(module, optimizer, batches[:1]))


def test_grad_scaler_unscales_and_skips(device):
    def step(module, optimizer, batches):
        scaler = torch.amp.GradScaler(device, init_scale=64.0)
        for factor in (1.0, torch.inf, 1.0):
            optimizer.zero_grad()
            scaler.scale(loss_of(module, *batches[0]) * factor).backward()
            scaler.step(optimizer)
            scaler.update()
        assert scaler.get_scale() == 32

    compare(device, step)


def test_grad_scaler_skips_a_sum_that_overflows(device):
    layer = make_layer(device)
    before = copy.deepcopy(layer.state_dict())
    optimizer = optim.SGD(layer.parameters())
    scaler = torch.amp.GradScaler(device, init_scale=2.0**126)
    scaler.scale(layer(torch.zeros(8, 4, dtype=torch.int64, device=device)).sum()).backward()
    scaler.step(optimizer)
    assert_close(layer.state_dict(), before)


def test_schedulers_and_parameter_groups(device):
    def groups(tables):
        first, second, third = tables
        return [{"params": [third, first]}, {"params": [second], "lr": torch.tensor(0.5)}]

    def step(module, optimizer, batches):
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
        backward(module, optimizer, batches)
        optimizer.step()
        scheduler.step()

    compare(device, step, groups=groups)


def test_frozen_and_left_out_tables(device):
    def step(module, optimizer, batches):
        module[1].requires_grad_(False)
        backward(module, optimizer, batches)
        assert module[1].weight.grad is None
        return module[2].weight.grad.clone()

    compare(device, step, groups=lambda tables: list(tables)[:2])


def test_buffers_reused_before_the_step(device):
    def step(module, _, batches):
        ids, offsets = (each.clone() for each in batches[0])
        loss_of(module, ids, offsets).backward()
        ids.zero_()
        offsets.zero_()

    compare(device, step)


def test_a_changed_output_gradient_is_an_error(device):
    layer = make_layer(device)
    optimizer = optim.SGD(layer.parameters())
    out = layer(*draw_bags(layer))
    out.backward(grad := torch.ones_like(out))
    grad.zero_()
    with pytest.raises(RuntimeError, match="a clone"):
        optimizer.step()


@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing(device, reentrant):
    def step(module, _, batches):
        gain = torch.ones((), device=device, requires_grad=True)
        checkpoint(
            lambda g: g * loss_of(module, *batches[0]), gain, use_reentrant=reentrant
        ).backward()

    compare(device, step)


def test_autograd_grad_and_chosen_inputs_touch_no_other_grad(device):
    def step(module, _, batches):
        grads = torch.autograd.grad(loss_of(module, *batches[0]), list(module.parameters()))
        loss_of(module, *batches[1]).backward(inputs=[module[0].weight])
        assert module[1].weight.grad is None
        return grads

    compare(device, step, waits=False)


def test_hooks_see_the_gradient(device):
    def step(module, optimizer, batches):
        seen = []
        with (
            module[0].weight.register_hook(lambda grad: grad * 2),
            module[2].weight.register_post_accumulate_grad_hook(lambda p: seen.append(p.grad + 0)),
        ):
            backward(module, optimizer, batches)
        return seen

    compare(device, step, waits=False)


READERS = {
    "norm": torch.norm,
    "index": lambda grad: grad[2:4].clone(),
    "list": lambda grad: torch.tensor(grad.tolist()),
    "numpy": lambda grad: torch.from_numpy(grad.numpy(force=True).copy()),
    "pickle": lambda grad: pickle.loads(pickle.dumps(grad)),
    "deepcopy": copy.deepcopy,
    "dlpack": lambda grad: torch.from_dlpack(grad).clone(),
    "repr": lambda grad: repr(grad).startswith("tensor([["),
    "clamp": lambda grad: grad.clamp_(-0.1, 0.1).clone(),
    "assigned": lambda grad: setattr(grad, "data", grad.data * 0.5) or grad.clone(),
    "data": lambda grad: grad.data.mul_(3).clone(),
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_any_reader_gets_the_value(device, read):
    def step(module, optimizer, batches):
        backward(module, optimizer, batches)
        return read(module[0].weight.grad)

    compare(device, step, waits=False)


@pytest.mark.parametrize("is_also_ours", [False, True])
@pytest.mark.parametrize("kind", [torch.optim.AdamW, torch.optim.SparseAdam])
def test_a_torch_optimizer(device, kind, is_also_ours):
    sparse = kind is torch.optim.SparseAdam
    layer = make_layer(device, torch.float64, ["sum", "mean", "sum"])
    for bag in layer:
        bag.sparse = sparse
    stock = StockTables(layer, sparse)
    _owner = optim.SGD(layer.parameters()) if is_also_ours and not sparse else None
    bags = draw_bags(layer)
    for module in (layer, stock):
        optimizer = kind(module.parameters(), 0.1)
        loss_of(module, *bags).backward()
        optimizer.step()
    assert_close(layer.state_dict(), stock.state_dict())


@pytest.mark.cuda
@pytest.mark.parametrize("kind", NAMESAKES)
@pytest.mark.parametrize("captured", ["step", "backward"])
def test_a_cuda_graph_replays_with_new_ids(kind, captured):
    model = nn.Sequential(make_layer("cuda"), nn.Linear(29, 3)).cuda().bfloat16()
    twin = copy.deepcopy(model)
    rate = torch.tensor(0.1, device="cuda")
    ours, eager = kind(model.parameters(), rate), kind(twin.parameters(), rate)
    ids = torch.randint(7, (64, 4), device="cuda")

    def differentiate(module, optimizer):
        optimizer.zero_grad()
        loss_of(module, ids).backward()

    def update(module, optimizer):
        optim.clip_grad_norm_(module.parameters(), 1.0)
        optimizer.step()

    for each in ((model, ours), (twin, eager)):
        differentiate(*each)
        update(*each)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        differentiate(model, ours)
        if captured == "step":
            update(model, ours)
    for _ in range(3):
        ids.random_(7)
        rate *= 0.5
        with forbid_host_sync():
            graph.replay()
            if captured == "backward":
                update(model, ours)
            differentiate(twin, eager)
            update(twin, eager)
    assert_close(model.state_dict(), twin.state_dict(), rtol=0, atol=0)
    with pytest.raises(RuntimeError, match="other side of a CUDA graph"):
        model[0][0].weight.grad.norm()


@pytest.mark.cuda
def test_no_gradient_of_a_table_or_of_an_id_is_stored():
    layer = make_layer("cuda", shapes=[(200_000, 512)] * 2, features=None)
    optimizer = optim.RowwiseAdagrad(layer.parameters())
    bags = draw_bags(layer, 128, 400)

    def step():
        loss_of(layer, *bags).backward()
        optim.clip_grad_norm_(layer.parameters(), 1.0)
        optimizer.step()

    assert peak_cuda_bytes(step) < len(bags[0]) * 512 * 4 / 4
