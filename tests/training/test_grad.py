"""`accumulate_into="grad"` adds in place wherever that cannot be told from stock PyTorch."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support.compare import HALF_DTYPES, assert_rounded_once, assert_same_bits
from support.training import (
    DENSE,
    IN_PLACE,
    ROWS,
    SPARSE,
    WIDTH,
    Twins,
    batch,
    both_modules,
    every_kind,
    loss_of,
    micro_batch,
    our_table,
    stock_table,
    takes_path,
    two_micro_batches,
)
from torch import nn
from torch.nn.utils import parametrize
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

pytestmark = pytest.mark.torch_internals


@pytest.fixture(params=["embedding", "mean"])
def twins(request, device):
    return Twins(request.param, device, "grad")


def backward(table):
    micro_batch(table).backward()


@pytest.mark.sanitize
@every_kind
@pytest.mark.parametrize("options", [{}, {"padding_idx": 1}, {"max_norm": 1.0}], ids=str)
def test_first_micro_batch_is_dense_and_the_rest_in_place(device, kind, options):
    twins = Twins(kind, device, "grad", with_grad=False, **options)
    twins.train(backward, DENSE)
    grad = twins.ours.weight.grad
    version = grad._version
    twins.train(two_micro_batches, IN_PLACE)
    assert twins.ours.weight.grad is grad
    assert grad._version > version


@both_modules
def test_off_by_default(device, kind):
    Twins(kind, device).train(backward, DENSE)


@pytest.mark.parametrize("kind", ["embedding", "sum"])
def test_scale_grad_by_freq(device, kind):
    table = our_table(kind, device, "grad", scale_grad_by_freq=True)
    table.weight.grad = torch.ones_like(table.weight)
    with takes_path(IN_PLACE):
        table(torch.tensor([[1, 1, 3]], device=device)).sum().backward()
    assert table.weight.grad[:, 0].tolist() == [1, 2, 1, 2] + [1] * (ROWS - 4)


@pytest.mark.parametrize("frozen", [False, True])
def test_per_sample_weights_still_get_their_gradient(device, frozen):
    def steps(table):
        table.requires_grad_(not frozen)
        weights = torch.linspace(-1, 1, 15, device=device).view(5, 3).requires_grad_()
        loss_of(table(batch(0, device), per_sample_weights=weights)).backward()
        return weights.grad

    Twins("sum", device, "grad").train(steps, *([] if frozen else [IN_PLACE]))


@every_kind
def test_other_rows_are_not_touched(device, kind):
    table = our_table(kind, device, "grad")
    table.weight.grad = torch.full_like(table.weight, -0.0)  # Adding zero would clear the sign.
    with takes_path(IN_PLACE):
        backward(table)
    assert table.weight.grad[-2:].signbit().all()


@pytest.mark.parametrize("kind", ["embedding", "sum"])
@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
@pytest.mark.parametrize("float32_grad", [False, True])
def test_half_precision_rounds_once(device, kind, dtype, float32_grad):
    table = our_table(kind, device, "grad", dtype=dtype)
    if float32_grad:
        table.weight.grad_dtype = torch.float32
    table.weight.grad = torch.ones_like(table.weight, dtype=table.weight.grad_dtype)
    with takes_path(IN_PLACE):
        table(torch.zeros(2049, 1, dtype=torch.long, device=device)).sum().backward()
    exact = torch.ones(ROWS, WIDTH, dtype=torch.float64, device=device)
    exact[0] += 2049
    assert_rounded_once(table.weight.grad, exact)


@pytest.mark.parametrize(("set_to_none", "path"), [(False, IN_PLACE), (True, DENSE)])
def test_zero_grad(twins, set_to_none, path):
    def steps(table):
        optimizer = torch.optim.SGD(table.parameters(), lr=0.1, momentum=0.9)
        for seed in range(3):
            optimizer.zero_grad(set_to_none=set_to_none)
            micro_batch(table, seed).backward()
            optimizer.step()

    twins.train(steps, path)


def test_grad_that_is_a_view_of_a_bucket(twins, device):
    def steps(table):
        bucket = torch.ones(ROWS * WIDTH + 5, device=device)
        table.weight.grad = bucket[3:-2].view(ROWS, WIDTH)
        backward(table)
        return bucket

    twins.train(steps, IN_PLACE)


@pytest.mark.parametrize("cleared", [False, True])
def test_grad_replaced_between_forward_and_backward(twins, cleared):
    def steps(table):
        loss, old = micro_batch(table), table.weight.grad
        table.weight.grad = None if cleared else torch.ones_like(old)
        loss.backward()
        return old

    twins.train(steps, DENSE if cleared else IN_PLACE)


def test_sparse_grad_is_not_added_to_in_place(twins):
    def steps(table):
        table.weight.grad = table.weight.grad.to_sparse(1)
        backward(table)

    twins.train(steps, DENSE)


@both_modules
def test_sparse_option_wins(device, kind):
    Twins(kind, device, "grad", sparse=True).train(backward, SPARSE)


def test_incoming_gradient_that_is_the_grad_itself(twins, device):
    def steps(table):
        output = table(torch.arange(ROWS, device=device).flip(0)[:, None])
        output.backward(table.weight.grad.view_as(output))

    twins.train(steps, DENSE)


def test_tied_weights(twins, device):
    def steps(table):
        head = nn.Linear(WIDTH, ROWS, bias=False, device=device)
        head.weight = table.weight
        for seed in range(2):
            loss_of(head(table(batch(seed, device))).tanh()).backward()

    twins.train(steps, IN_PLACE)


@pytest.mark.parametrize(("with_grad", "path"), [(True, IN_PLACE), (False, DENSE)])
@both_modules
def test_table_used_twice(device, kind, with_grad, path):
    twins = Twins(kind, device, "grad", with_grad=with_grad)
    twins.train(lambda table: (micro_batch(table, 1) - micro_batch(table, 2)).backward(), path)


def test_retained_graph_adds_each_time(twins):
    def steps(table):
        loss = micro_batch(table)
        loss.backward(retain_graph=True)
        loss.backward()

    twins.train(steps, IN_PLACE)


@pytest.mark.parametrize("after_forward", [False, True])
def test_tensor_hook_sees_and_changes_the_gradient(twins, after_forward):
    def steps(table):
        seen = []

        def double(grad):
            seen.append(grad.clone())
            return grad * 2

        loss = micro_batch(table) if after_forward else None
        table.weight.register_hook(double)
        (loss if after_forward else micro_batch(table)).backward()
        return seen

    assert len(twins.train(steps, DENSE)) == 1


def test_removed_tensor_hook_no_longer_counts(twins):
    twins.ours.weight.register_hook(lambda grad: grad * 2).remove()
    twins.train(backward, IN_PLACE)
    for table in (twins.ours, twins.stock):
        table.weight.register_hook(lambda grad: grad * 3)
    twins.train(backward, DENSE)


def test_hook_on_the_output_changes_what_is_added(twins, device):
    def steps(table):
        output = table(batch(0, device))
        output.register_hook(lambda grad: grad * 3)
        loss_of(output).backward()

    twins.train(steps, IN_PLACE)


@pytest.mark.parametrize("register", ["register_prehook", "register_hook"])
def test_hook_on_the_accumulator_sees_the_gradient(twins, register):
    def steps(table):
        seen = []
        accumulator = torch.autograd.graph.get_gradient_edge(table.weight).node
        getattr(accumulator, register)(lambda *grads: seen.append(grads[-1][0].clone()))
        backward(table)
        return seen

    assert len(twins.train(steps, DENSE)) == 1


def test_hook_on_the_lookups_node_sees_the_gradient(device):
    table, seen = our_table("embedding", device, "grad"), []
    table.weight.grad = torch.zeros_like(table.weight)
    output = table(batch(0, device))
    output.grad_fn.register_hook(lambda gradients, _: seen.append(gradients[0].clone()))
    with takes_path(DENSE):
        output.sum().backward()
    assert_close(seen, [table.weight.grad])


def test_additions_in_place_exclude_those_of_autograd_on_another_thread():
    """Both must hold the accumulator's lock. The sums are exact, so a lost one shows."""
    rows, steps = 2000, 100
    table = our_table("embedding", "cpu", "grad", rows=rows, width=64)
    table.weight.grad = torch.zeros_like(table.weight)
    ids = torch.arange(rows)
    held = table(ids)  # Keeps one accumulator alive for both threads.
    with takes_path(IN_PLACE):
        held.sum().backward(retain_graph=True)

    def train(forward):
        for _ in range(steps):
            forward().sum().backward()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(train, [lambda: table(ids), lambda: table.weight]))
    assert table.weight.grad.unique().tolist() == [1 + 2 * steps]


@pytest.mark.parametrize("uses", [1, 2])
def test_post_accumulate_hook_fires_once_with_the_whole_sum(twins, uses):
    def steps(table):
        seen = []
        table.weight.register_post_accumulate_grad_hook(lambda p: seen.append(p.grad.clone()))
        sum(micro_batch(table, seed) for seed in range(uses)).backward()
        return seen

    assert len(twins.train(steps, IN_PLACE)) == 1


def test_optimizer_in_a_post_accumulate_hook(twins):
    def steps(table):
        optimizer = torch.optim.SGD(table.parameters(), lr=0.1)

        def step(_):
            optimizer.step()
            optimizer.zero_grad(set_to_none=False)

        table.weight.register_post_accumulate_grad_hook(step)
        two_micro_batches(table)

    twins.train(steps, IN_PLACE)


def test_full_backward_hook_of_the_module(twins):
    def steps(table):
        seen = []
        table.register_full_backward_hook(lambda _, __, grads: seen.append(grads[0].clone()))
        backward(table)
        return seen

    assert len(twins.train(steps, IN_PLACE)) == 1


def test_autograd_grad_returns_the_gradient_and_leaves_grad(twins):
    before = twins.ours.weight.grad.clone()
    twins.train(lambda table: torch.autograd.grad(micro_batch(table), table.weight), DENSE)
    assert_same_bits(twins.ours.weight.grad, before)


@pytest.mark.parametrize("names_weight", [False, True])
def test_backward_with_inputs(twins, device, names_weight):
    def steps(table):
        gain = torch.ones([], device=device, requires_grad=True)
        (micro_batch(table) * gain).backward(inputs=[table.weight if names_weight else gain])
        return gain.grad

    twins.train(steps, *([IN_PLACE] if names_weight else []))


def test_backward_for_the_sample_weights_alone_leaves_grad(device):
    def steps(table):
        weights = torch.ones(5, 3, device=device, requires_grad=True)
        loss_of(table(batch(0, device), per_sample_weights=weights)).backward(inputs=[weights])
        return weights.grad

    Twins("sum", device, "grad").train(steps)


@pytest.mark.filterwarnings("ignore:Using backward.. with create_graph")
@both_modules
def test_create_graph(device, kind):
    table = our_table(kind, device, "grad")
    weight = table.weight.detach().clone().requires_grad_()
    table.weight.grad, weight.grad = torch.ones_like(weight), torch.ones_like(weight)
    # PyTorch's bags have no double backward.
    rows = weight[batch(0, device)]
    loss_of(rows if kind == "embedding" else rows.mean(1)).backward(create_graph=True)
    with takes_path(DENSE):
        micro_batch(table).backward(create_graph=True)
    assert_close(table.weight.grad, weight.grad)
    actual, expected = (
        torch.autograd.grad(w.grad.square().sum(), w) for w in (table.weight, weight)
    )
    assert_close(actual, expected)


@pytest.mark.filterwarnings("ignore:Anomaly Detection")
def test_anomaly_mode_still_finds_a_nan(twins, device):
    with torch.autograd.detect_anomaly():
        twins.train(backward, DENSE)
        output = twins.ours(batch(0, device))
        with pytest.raises(RuntimeError, match=r"Embedding.*returned nan"):
            output.backward(torch.full_like(output, torch.nan))


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing(twins, device, use_reentrant):
    def steps(table):
        gain = torch.ones([], device=device, requires_grad=True)
        for seed in range(2):
            ids = batch(seed, device)
            output = checkpoint(
                lambda ids, gain: (table(ids) * gain).tanh(), ids, gain, use_reentrant=use_reentrant
            )
            loss_of(output).backward()
        return gain.grad

    twins.train(steps, IN_PLACE)


def test_grad_scaler_skips_the_step_that_overflows(twins, device):
    def steps(table):
        scaler = torch.amp.GradScaler(device, init_scale=1024.0)
        optimizer = torch.optim.SGD(table.parameters(), lr=0.1)
        scales = []
        for factor in (1.0, torch.inf, 1.0):
            optimizer.zero_grad(set_to_none=False)
            for seed in range(2):
                with torch.autocast(device):
                    loss = micro_batch(table, seed) * factor
                scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            scales.append(scaler.get_scale())
        return scales

    assert twins.train(steps, IN_PLACE) == [1024, 512, 512]


def test_compiled_module_is_dense(twins):
    torch.compiler.reset()
    twins.ours.compile(fullgraph=True, backend="aot_eager")
    backward(twins.ours)  # Compiles outside the profiler.
    backward(twins.stock)
    twins.train(two_micro_batches, DENSE)


def test_eager_table_before_a_compiled_model_is_in_place(twins, device):
    torch.compiler.reset()
    rest = torch.compile(loss_of, fullgraph=True, backend="aot_eager")
    twins.train(lambda table: rest(table(batch(0, device))).backward(), IN_PLACE)


def test_compiled_autograd_is_dense(twins):
    torch.compiler.reset()
    backward(twins.stock)
    loss = micro_batch(twins.ours)
    compiler = torch.compile(backend="eager")
    with takes_path(DENSE), torch._dynamo.compiled_autograd._enable(compiler):
        loss.backward()
    assert_close(twins.ours.weight.grad, twins.stock.weight.grad)


def test_non_leaf_weight(twins):
    for table in (twins.ours, twins.stock):
        parametrize.register_parametrization(table, "weight", nn.Tanh())
    twins.train(two_micro_batches, DENSE)


def test_non_leaf_weight_that_retains_its_grad(twins, device):
    def steps(table):
        weight = table.weight * 2
        weight.retain_grad()
        for seed in range(2):
            output = torch.func.functional_call(table, {"weight": weight}, batch(seed, device))
            loss_of(output).backward(retain_graph=True)
        return weight.grad

    twins.train(steps, DENSE)


@both_modules
@pytest.mark.parametrize("accumulate_into", ["grad", "main_grad"])
def test_torch_func_is_dense(device, kind, accumulate_into):
    ours, stock = our_table(kind, device, accumulate_into), stock_table(kind, device)

    def loss(weight):
        return loss_of(torch.func.functional_call(ours, {"weight": weight}, batch(0, device)))

    backward(stock)
    with takes_path(DENSE):
        assert_close(torch.func.grad(loss)(stock.weight), stock.weight.grad)
