"""The example's layers against PyTorch Geometric's, and the benchmark's checks."""

import pytest
import torch
import torch_geometric.nn as pyg
from support.scatter import skewed
from torch.testing import assert_close

import torch_ops
from benchmarks.checks import WrongResultError
from benchmarks.families.scatter import messages, scatters
from benchmarks.families.scatter.workloads import Workload
from examples import graph_networks
from examples.graph_layers import SAGE


def assert_same_layer(theirs, ours, x, their_edges, our_edges):
    outcomes = []
    for layer, edges in [(theirs, their_edges), (ours, our_edges)]:
        leaves = dict(layer.double().named_parameters()) | {"x": x.double().requires_grad_()}
        out = layer(leaves["x"], *edges)
        grads = torch.autograd.grad(out.square().mean(), list(leaves.values()))
        outcomes.append(dict(zip(leaves, grads, strict=True)) | {"out": out})
    assert_close(*outcomes, rtol=1e-5, atol=1e-6)  # The normalisation of GCN is float32 in ours.


@pytest.mark.parametrize("model", graph_networks.MODELS)
def test_outputs_and_gradients_are_pygs(device, model):
    theirs, ours = graph_networks.prepare(model, graph_networks.SMALL, torch.device(device))
    assert_same_layer(theirs.network, ours.network, ours.data.features, theirs.edges, ours.edges)


def test_sage_with_a_maximum(device):
    theirs, ours = pyg.SAGEConv(5, 6, aggr="max").to(device), SAGE(5, 6, "amax").to(device)
    ours.load_state_dict(theirs.state_dict())
    edges = torch.stack([skewed(50, 200, device), skewed(50, 200, device)])
    x = torch.randn(50, 5, device=device)
    assert_same_layer(theirs, ours, x, [edges], [torch_ops.Graph(*edges, 50, 50)])


def test_the_example_learns(capsys):
    graph_networks.main(["--small", "--model", "gat", "--steps", "30"])
    lines = [line.replace(",", "").split() for line in capsys.readouterr().out.splitlines()]
    theirs, ours = ([float(line[3]), float(line[5])] for line in lines)
    assert ours == pytest.approx(theirs, rel=0.02)
    assert ours[1] < ours[0] / 2


def test_the_benchmarks_checks_notice_one_wrong_element():
    workload, cpu = Workload("small", 50, 400, 8, 0.7, heads=2), torch.device("cpu")
    inputs = messages.make_inputs(workload, cpu)
    results = messages.on_graph(inputs)()
    messages.check_step(results, inputs)
    assert_close(messages.on_csr(inputs)()[0], results[0][:, 0])
    results[2][7, 1] += 1e-3
    with pytest.raises(WrongResultError, match=r"\[7, 1\]"):
        messages.check_step(results, inputs)

    out = torch_ops.scatter(inputs.weight, inputs.target, 50)
    scatters.check_scatter(out, inputs.weight, inputs.target, "sum")
    out[3, 1] += 1e-3
    with pytest.raises(WrongResultError, match=r"\[3, 1\]"):
        scatters.check_scatter(out, inputs.weight, inputs.target, "sum")
