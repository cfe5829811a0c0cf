"""`accumulate_into="main_grad"` follows Megatron-LM's convention."""

import copy
import gc
import weakref

import pytest
import torch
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

import torch_ops


class MegatronBuffer:
    """What Megatron-LM's `DistributedDataParallel` does for one parameter."""

    def __init__(self, weight):
        self.weight, self.hook_calls = weight, 0
        weight.main_grad = torch.zeros_like(weight, dtype=torch.float32)
        weight.grad_added_to_main_grad = False
        self.accumulator = weight.expand_as(weight).grad_fn.next_functions[0][0]
        self.accumulator.register_hook(self.hook)

    def hook(self, *_):
        weight = self.weight
        self.hook_calls += 1
        assert weight.grad is not None  # Megatron-LM asserts this when it overlaps the reduction.
        if not weight.grad_added_to_main_grad or getattr(weight, "zero_out_wgrad", False):
            weight.main_grad.add_(weight.grad.data)
        weight.grad = None


def check_under_megatron(kind, device, steps, *paths, **options):
    """Compare `main_grad` with the `.grad` of a stock table. Returns our weight's buffer."""
    twins = Twins(kind, device, "main_grad", with_grad=False, **options)
    buffer = MegatronBuffer(twins.ours.weight)
    steps(twins.stock)
    with takes_path(*paths):
        steps(twins.ours)
    assert_close(buffer.weight.main_grad, twins.stock.weight.grad.to_dense())
    assert buffer.weight.grad is None
    return buffer


@pytest.fixture(params=["embedding", "mean"])
def twins(request, device):
    twins = Twins(request.param, device, "main_grad", with_grad=False)
    twins.ours.weight.main_grad = torch.zeros_like(twins.ours.weight)
    return twins


@pytest.mark.sanitize
@every_kind
def test_adds_from_the_first_micro_batch_and_fires_the_hook(device, kind):
    buffer = check_under_megatron(kind, device, two_micro_batches, IN_PLACE, padding_idx=1)
    assert buffer.weight.grad_added_to_main_grad is True
    assert buffer.hook_calls == 2


@pytest.mark.parametrize("kind", ["embedding", "sum"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_half_precision_sum_is_not_rounded(device, kind, dtype):
    table = our_table(kind, device, "main_grad", dtype=dtype)
    MegatronBuffer(table.weight)
    with takes_path(IN_PLACE):
        for _ in range(3):
            table(torch.zeros(2049, 1, dtype=torch.long, device=device)).sum().backward()
    assert table.weight.main_grad[:, 0].tolist() == [3 * 2049] + [0] * (ROWS - 1)


@both_modules
def test_tied_layers_gradient_is_kept(device, kind):
    def steps(table):
        for seed in range(2):
            loss_of((table(batch(seed, device)) @ table.weight.t()).tanh()).backward()

    assert check_under_megatron(kind, device, steps, IN_PLACE).hook_calls == 2


@both_modules
def test_table_used_twice(device, kind):
    def steps(table):
        (micro_batch(table, 1) - micro_batch(table, 2)).backward()

    assert check_under_megatron(kind, device, steps, IN_PLACE).hook_calls == 1


@both_modules
@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing(device, kind, use_reentrant):
    def steps(table):
        gain = torch.ones([], device=device, requires_grad=True)
        checkpoint(lambda x: micro_batch(table) * x, gain, use_reentrant=use_reentrant).backward()

    check_under_megatron(kind, device, steps, IN_PLACE)


@both_modules
@pytest.mark.filterwarnings("ignore:Anomaly Detection")
def test_anomaly_detection_still_adds_in_place(device, kind):
    def steps(table):
        micro_batch(table, 1).backward()
        with torch.autograd.detect_anomaly():
            micro_batch(table, 2).backward()

    check_under_megatron(kind, device, steps, IN_PLACE)


@both_modules
def test_sparse_gradient_goes_through_the_hook(device, kind):
    check_under_megatron(kind, device, two_micro_batches, SPARSE, sparse=True)


@both_modules
def test_compiled_module_with_a_tied_layer(device, kind):
    def steps(table):
        def loss(ids):
            return loss_of(((table(ids) + table(ids)) @ table.weight.t()).tanh())

        torch.compiler.reset()
        compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
        for seed in range(2):
            compiled(batch(seed, device)).backward()

    assert check_under_megatron(kind, device, steps, DENSE).weight.grad_added_to_main_grad


def with_anomaly_detection(table, ids):
    with torch.autograd.set_detect_anomaly(True):
        table(ids).sum().backward()


def compiled_under_a_checkpoint(table, ids):
    compiled = torch.compile(table, fullgraph=True, backend="aot_eager_decomp_partition")
    checkpoint(compiled, ids, use_reentrant=False).sum().backward()


def compiled_with_max_norm(table, ids):
    table.max_norm = 0.5
    torch.compile(table, fullgraph=True, backend="aot_eager")(ids).sum().backward()


def compiled_by(backend):
    def step(table, ids):
        torch.compile(table, fullgraph=True, backend=backend)(ids).sum().backward()

    return pytest.param(step, id=backend)


@pytest.mark.parametrize("kind", ["embedding", "sum"])
@pytest.mark.parametrize(
    "step",
    [
        with_anomaly_detection,
        compiled_under_a_checkpoint,
        compiled_with_max_norm,
        *map(compiled_by, ["eager", "aot_eager", "inductor"]),
    ],
)
def test_every_way_to_run_gives_the_unrounded_sum(device, kind, step):
    torch.compiler.reset()
    ids = torch.zeros(257, 1, dtype=torch.long, device=device)
    options = [("main_grad", None), ("main_grad", None), (None, None), (None, torch.float32)]
    tables = [our_table(kind, device, into, dtype=torch.bfloat16) for into, _ in options]
    for table, (_, grad_dtype) in zip(tables, options, strict=True):
        table.weight.main_grad = torch.zeros_like(table.weight, dtype=torch.float32)
        table.weight.grad_dtype = grad_dtype or torch.bfloat16
        step(table, ids)
    assert [table.weight.main_grad[0, 0].item() for table in tables] == [257, 257, 0, 0]
    assert [table.weight.grad[0, 0].item() for table in tables] == [0, 0, 256, 257]


def test_grad_dtype_of_a_compiled_operator(device):
    torch.compiler.reset()
    weight = torch.zeros(3, 2, dtype=torch.bfloat16, device=device, requires_grad=True)
    weight.grad_dtype = torch.float32
    ids = torch.zeros(257, dtype=torch.long, device=device)

    @torch.compile(fullgraph=True, backend="aot_eager")
    def loss(weight):
        return weight.float().sum() + torch.ops.gpuops.embedding(weight, ids).sum()

    loss(weight).backward()
    assert weight.grad[:, 0].tolist() == [258, 1, 1]


def test_autograd_grad_of_a_compiled_table_leaves_main_grad(twins):
    torch.compiler.reset()
    twins.ours.compile(fullgraph=True, backend="aot_eager")
    twins.train(lambda table: torch.autograd.grad(micro_batch(table), table.weight), DENSE)
    assert not twins.ours.weight.main_grad.any()


@pytest.mark.parametrize("strict", [False, True])
def test_an_export_names_no_operator_that_needs_python(strict):
    table = our_table("embedding", "cpu", "main_grad", dtype=torch.bfloat16)
    table.weight.grad_dtype = torch.float32
    graph = str(torch.export.export(table, (batch(0, "cpu"),), strict=strict).graph)
    assert "gpuops.embedding" in graph
    assert "gpuops_runtime" not in graph


def test_compiled_autograd(twins):
    torch.compiler.reset()
    micro_batch(twins.stock).backward()
    loss = micro_batch(twins.ours)
    compiler = torch.compile(backend="eager")
    with takes_path(DENSE), torch._dynamo.compiled_autograd._enable(compiler):
        loss.backward()
    assert_close(twins.ours.weight.main_grad, twins.stock.weight.grad)
    assert not twins.ours.weight.grad.any()


def test_a_call_that_goes_to_pytorch(device):
    def steps(table):
        loss_of(table(batch(0, device).as_subclass(Watched))).backward()

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            return super().__torch_function__(function, types, args, kwargs)

    assert check_under_megatron("embedding", device, steps).weight.grad_added_to_main_grad


def test_main_grad_allocated_as_the_backward_begins(twins):
    weight = twins.ours.weight
    del weight.main_grad
    loss = micro_batch(twins.ours)
    loss.register_hook(lambda _: setattr(weight, "main_grad", torch.zeros_like(weight)))
    with takes_path(IN_PLACE):
        loss.backward()
    micro_batch(twins.stock).backward()
    assert_close(weight.main_grad, twins.stock.weight.grad)


def test_main_grad_allocated_by_the_weights_hook(twins):
    def take(weight):
        weight.main_grad, weight.grad = weight.grad, None

    del twins.ours.weight.main_grad
    twins.ours.weight.register_post_accumulate_grad_hook(take)
    for table in (twins.ours, twins.stock):
        micro_batch(table).backward()
    assert_close(twins.ours.weight.main_grad, twins.stock.weight.grad)


@pytest.mark.parametrize("tied", [False, True])
def test_under_megatrons_fsdp(twins, tied):
    """It hands out an uninitialised buffer on request, and drops `.grad` once that was added to."""

    def after_accumulating(weight):
        assert weight.grad_added_to_main_grad
        weight.grad, weight.grad_added_to_main_grad = None, False

    weight = twins.ours.weight
    del weight.main_grad
    buffer = torch.empty_like(weight)
    weight.get_main_grad, weight.overwrite_main_grad = lambda: buffer, True
    weight.register_post_accumulate_grad_hook(after_accumulating)
    for _ in range(2):
        buffer.fill_(torch.nan)
        twins.stock.zero_grad()
        for table in (twins.ours, twins.stock):
            of_tied_layer = table.weight.square().sum() if tied else 0
            (micro_batch(table, 1) + micro_batch(table, 2) + of_tied_layer).backward()
        assert_close(buffer, twins.stock.weight.grad)


def test_hooks_fire_and_grad_is_an_empty_placeholder(twins):
    weight, events = twins.ours.weight, []
    weight.register_hook(lambda grad: events.append((grad._nnz(), weight.grad_added_to_main_grad)))
    weight.register_post_accumulate_grad_hook(lambda _: events.append("accumulated"))
    two_micro_batches(twins.stock)
    with takes_path(IN_PLACE):
        two_micro_batches(twins.ours)
    assert events == [(0, True), "accumulated"] * 2
    assert (weight.grad.shape, weight.grad._nnz()) == (weight.shape, 0)
    assert_close(weight.main_grad, twins.stock.weight.grad)


def test_autograd_grad_leaves_main_grad(twins):
    twins.train(lambda table: torch.autograd.grad(micro_batch(table), table.weight), DENSE)
    assert not twins.ours.weight.main_grad.any()
    assert not hasattr(twins.ours.weight, "grad_added_to_main_grad")


def test_non_leaf_weight_needs_no_main_grad(twins):
    for table in (twins.ours, twins.stock):
        parametrize.register_parametrization(table, "weight", nn.Tanh())
    twins.train(two_micro_batches, DENSE)


def test_main_grad_replaced_before_the_backward_gets_the_gradient(twins):
    weight = twins.ours.weight
    loss, old = micro_batch(twins.ours), weight.main_grad
    weight.main_grad = torch.ones_like(old)
    with takes_path(IN_PLACE):
        loss.backward()
    micro_batch(twins.stock).backward()
    assert_close(weight.main_grad, twins.stock.weight.grad + 1)
    assert not old.any()


def test_main_grad_removed_before_the_backward_is_an_error(twins):
    loss = micro_batch(twins.ours)
    twins.ours.weight.main_grad = None
    with pytest.raises(RuntimeError, match=r"weight\.main_grad is not set"):
        loss.backward()


def test_graph_does_not_outlive_its_output(twins):
    gc.disable()  # A cycle would keep each step's graph until a collection.
    try:
        loss = micro_batch(twins.ours)
        weight = weakref.ref(twins.ours.weight)
        del twins.ours, loss
        assert weight() is None
    finally:
        gc.enable()


@both_modules
def test_main_grad_is_needed_only_to_train(device, kind):
    stock = stock_table(kind, device)
    ours, ids = copy.deepcopy(stock), batch(0, device)
    torch_ops.patch(ours, "main_grad")
    with pytest.raises(RuntimeError, match=r"weight\.main_grad is not set"):
        ours(ids).sum().backward()
    assert ours.weight.grad.any()
    with torch.no_grad():
        assert_close(ours(ids), stock(ids))
    assert_close(ours.requires_grad_(False)(ids), stock(ids))


@both_modules
@pytest.mark.parametrize(
    ("main_grad", "error", "message"),
    [
        (torch.zeros(ROWS * WIDTH), ValueError, r"is \[72\] on cpu, but must be \[12, 6\]"),
        (torch.zeros(ROWS, WIDTH, device="meta"), ValueError, r"on meta, but must be .* on cpu"),
        (torch.zeros(ROWS, WIDTH).half(), TypeError, r"float16, but must be torch\.float32"),
        (0.0, TypeError, "is a float"),
    ],
    ids=["shape", "device", "dtype", "type"],
)
def test_bad_main_grad_is_refused(kind, main_grad, error, message):
    table = our_table(kind, "cpu", "main_grad")
    table.weight.main_grad = main_grad
    with pytest.raises(error, match=message):
        micro_batch(table).backward()
