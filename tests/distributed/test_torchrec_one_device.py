"""`torch_ops.torchrec` without a process group: refusals, and the converted collection."""

import copy
import pickle
import subprocess
import sys

import pytest
import torch
import torchrec
from distributed.conftest import ONE_WORKER
from distributed.recommender import Model, Ours, batch_of, collection, plan_of
from fbgemm_gpu.split_embedding_configs import EmbOptimType, SparseType
from torch.distributed.optim import _apply_optimizer_in_backward
from torch.testing import assert_close
from torchrec.distributed.types import BoundsCheckMode

import torch_ops
from torch_ops.torchrec import convert

pytestmark = ONE_WORKER


@pytest.mark.parametrize(
    ("case", "named"),
    [
        ({"applied": (torchrec.optim.LAMB, {"lr": 1})}, "the optimizer LAMB"),
        ({"applied": (torch.optim.AdamW, {"lr": 1})}, "AdamW"),
        ({"applied": (torch.optim.SGD, {"lr": 1, "momentum": 0.5})}, "momentum=0.5"),
        ({"applied": (torch.optim.Adam, {"betas": (0.5, 0.5)})}, "betas"),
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
    assert (
        type(pickle.loads(pickle.dumps(ours)).tables) is torch_ops.torchrec.EmbeddingBagCollection
    )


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
    with pytest.raises(KeyError, match=r"lacks the features \['tag'\]"):
        convert(collection())(batch_of(0, 0, "cpu").permute([1, 3, 4]))
