"""`torch_ops.torchrec` without a process group: refusals, and the converted collection."""

import copy
import functools
import pickle
import subprocess
import sys

import pytest
import torch
import torchrec
from distributed.conftest import ONE_WORKER
from distributed.recommender import Model, Ours, Stock, batch_of, collection, plan_of
from fbgemm_gpu.split_embedding_configs import EmbOptimType, SparseType
from torch.distributed.optim import _apply_optimizer_in_backward
from torch.testing import assert_close
from torchrec.distributed.planner import EmbeddingShardingPlanner, Topology
from torchrec.distributed.types import BoundsCheckMode
from torchrec.models.dlrm import DLRM

import torch_ops
from torch_ops.torchrec import convert

pytestmark = ONE_WORKER


@pytest.mark.parametrize(
    ("case", "named"),
    [
        ({"applied": (torchrec.optim.LAMB, {"lr": 1})}, "the optimizer LAMB"),
        ({"applied": (torch.optim.AdamW, {"lr": 1})}, "AdamW"),
        ({"applied": (torch.optim.SGD, {"lr": 1, "momentum": 0.9})}, "momentum=0.9"),
        ({"applied": (torch_ops.optim.RowwiseAdagrad, {})}, "torchrec.optim.RowWiseAdagrad"),
        ({"fused": {"lr": 0.5}}, "Call it learning_rate"),
        ({"applied": (torch.optim.Adam, {"betas": (0.5, 0.5)})}, "beta1 and beta2"),
        ({"fused": {"optimizer": EmbOptimType.PARTIAL_ROWWISE_ADAM}}, "PARTIAL_ROWWISE_ADAM"),
        ({"fused": {"weight_decay": 0.1}}, "weight_decay=0.1"),
        ({"fused": {"output_dtype": SparseType.INT8}}, "output_dtype=int8"),
        ({"fused": {"bounds_check_mode": BoundsCheckMode.IGNORE}}, "bounds_check_mode=IGNORE"),
        ({"tables": {"data_type": torchrec.DataType.INT8}}, "data_type=INT8"),
        ({"constraints": {"compute_kernels": ["fused_uvm"]}}, "the compute kernel fused_uvm"),
        ({"constraints": {"bounds_check_mode": BoundsCheckMode.WARNING}}, "mode=WARNING"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_planner_refuses_what_we_lack_by_name(case, named):
    model = Model(collection("meta", **case.get("tables", {})))
    if "applied" in case:
        optimizer, arguments = case["applied"]
        _apply_optimizer_in_backward(optimizer, model.tables.parameters(), arguments)
    with pytest.raises(ValueError, match=f"table 'users' asks for .*{named}.*TorchRec's own"):
        plan_of(model, Ours(case.get("fused")), "table_wise", "cuda", **case.get("constraints", {}))


def test_a_constraint_that_also_allows_our_placement_is_met():
    kernels = ["fused_uvm_caching", "fused"]
    plan = plan_of(Model(collection("meta")), Ours(), "table_wise", "cuda", compute_kernels=kernels)
    assert {table.compute_kernel for table in plan.plan["tables"].values()} == {"fused"}


def test_options_that_never_reach_our_update_are_no_obstacle():
    model = Model(collection("meta"))
    assert plan_of(model, Ours({"weight_decay": 0.1}), "data_parallel", "cuda").plan["tables"]
    assert plan_of(model, Ours({"momentum": 0}), "table_wise", "cuda").plan["tables"]


@pytest.mark.parametrize("topology", ["cpu", "cuda"])
def test_the_default_plan_is_that_of_the_stock_sharder_also_for_a_converted_model(topology):
    def plan(sharder, prepare):
        configs = [torchrec.EmbeddingBagConfig(10**n, 64, f"table{n}") for n in (2, 5, 6)]
        tables = torchrec.EmbeddingBagCollection(configs, device=torch.device("meta"))
        planner = EmbeddingShardingPlanner(Topology(2, topology))
        return planner.plan(prepare(Model(tables)), [sharder]).plan["tables"]

    assert plan(Ours(), convert) == plan(Stock(), lambda model: model)


@pytest.mark.usefixtures("fresh_compiler")
@pytest.mark.parametrize("is_in_order", [False, True])
@pytest.mark.parametrize(
    "transform",
    [
        torchrec.fx.symbolic_trace,
        pytest.param(torch.jit.script, marks=pytest.mark.torchscript),
        functools.partial(torch.compile, fullgraph=True, backend="aot_eager"),
    ],
    ids=["fx", "script", "compile"],
)
def test_a_converted_model_can_be_traced_scripted_and_compiled(transform, is_in_order):
    configs = [torchrec.EmbeddingBagConfig(50, 8, key) for key in ("item", "user")]
    stock = DLRM(torchrec.EmbeddingBagCollection(configs), 4, [8], [8, 1])
    inputs = torch.randn(6, 4), batch_of(0, 0, "cpu").permute([4, 3] if is_in_order else [3, 0, 4])
    assert_close(transform(convert(copy.deepcopy(stock)))(*inputs), stock(*inputs))


def test_importing_torch_ops_leaves_torchrec_alone():
    program = """
import sys, pytest, torch_ops
assert "torchrec" not in sys.modules and "fbgemm_gpu" not in sys.modules
sys.modules["torchrec"] = None
pytest.raises(ImportError, lambda: torch_ops.torchrec).match("needs TorchRec")
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("variable", [None, "by feature"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_converted_collection_gives_the_same_results(device, weighted, variable):
    stock = collection(device, weighted, means=not weighted)
    ours = convert(copy.deepcopy(stock))
    assert_close(ours.state_dict(), stock.state_dict(), rtol=0, atol=0)
    features = batch_of(0, 0, device, weighted, variable)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        found = ours(features)
    assert not any("embedding_bag" in event.name for event in profile.events())
    expected = stock(features)
    assert (found.keys(), found.length_per_key()) == (expected.keys(), expected.length_per_key())
    assert_close(found.values(), expected.values())
    grads = [
        torch.autograd.grad(result.values().square().sum(), list(module.parameters()))
        for result, module in ((found, ours), (expected, stock))
    ]
    assert_close(*grads)


def test_a_converted_model_keeps_its_parameters_and_trains_with_our_optimizers(device):
    stock = Model(collection()).to(device)
    ours = copy.deepcopy(stock)
    optimizers = torch_ops.optim.Adagrad(ours.parameters()), torch.optim.Adagrad(stock.parameters())
    assert convert(ours) is ours
    for model, optimizer in zip((ours, stock), optimizers, strict=True):
        for step in range(3):
            optimizer.zero_grad()
            model(batch_of(step, 0, device))[0].backward()
            optimizer.step()
    assert type(ours.tables.embedding_bags["users"].weight.grad) is not torch.Tensor
    assert_close(ours.state_dict(), stock.state_dict())
    pickled = pickle.loads(pickle.dumps(ours))
    assert_close(pickled(batch_of(0, 0, device)), ours(batch_of(0, 0, device)))


@pytest.mark.parametrize("optimizer", [torch.optim.SGD, torch_ops.optim.SGD])
def test_a_converted_collection_is_still_updated_in_the_backward(device, optimizer):
    stock = collection(device)
    ours = convert(copy.deepcopy(stock))
    for module, kind in ((ours, optimizer), (stock, torch.optim.SGD)):
        _apply_optimizer_in_backward(kind, module.parameters(), {"lr": 0.5})
        module(batch_of(0, 0, device)).values().sum().backward()
    assert_close(ours.state_dict(), stock.state_dict())


def test_tables_of_several_dtypes_convert(device):
    stock = collection(device)
    stock.embedding_bags["goods"].half()
    features = batch_of(0, 0, device)
    found = convert(copy.deepcopy(stock))(features).values()
    assert_close(found, stock(features).values(), rtol=1e-3, atol=1e-3)


def test_bad_input_to_a_conversion_is_named():
    with pytest.raises(ValueError, match="Linear holds no EmbeddingBagCollection"):
        convert(torch.nn.Linear(1, 1))
    with pytest.raises(KeyError, match=r"lacks the feature 'tag'"):
        convert(collection())(batch_of(0, 0, "cpu").permute([1, 3, 4]))
