"""torch_ops.Graph: the results of the plain operators, wherever a model may take it."""

import copy
import doctest
import io
from pathlib import Path

import pytest
import torch
from support.compare import assert_same_results
from support.execution import capture, forbid_host_sync
from support.scatter import REDUCES, skewed
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import torch_ops
from torch_ops import Graph, plans

SOURCES, TARGETS, EDGES = 30, 40, 500


def edges_on(device, count=EDGES):
    return skewed(SOURCES, count, device), skewed(TARGETS, count, device)


def graph_on(device, count=EDGES):
    return Graph(*edges_on(device, count), SOURCES, TARGETS)


def nodes_on(device):
    return torch.randn(SOURCES, 2, 4, device=device, requires_grad=True)


def layer(x, graph):
    attention = graph.softmax(graph.at_sources(x[..., 0]))
    out = graph.propagate(x, weight=attention)
    return out + graph.scatter(graph.at_targets(out), "amax")


def outcome(function, *leaves):
    out = function(*leaves)
    return out.detach(), *torch.autograd.grad(out, leaves, out)


def groupings_in(call):
    return sum(plan.name == "groups" for plan in plans(call))


@pytest.mark.parametrize("reduce", REDUCES)
def test_same_bits_as_from_raw_edges(device, reduce):
    source, target = edges_on(device)
    graph = Graph(source, target, SOURCES, TARGETS)
    x, weight = nodes_on(device), torch.randn(EDGES, 2, device=device, requires_grad=True)

    def on_graph(x, weight):
        return (
            graph.propagate(x, reduce, graph.softmax(weight))
            * graph.scatter(weight, reduce)[..., None]
        )

    def from_edges(x, weight):
        shares = torch_ops.scatter_softmax(weight, target, TARGETS)
        out = torch_ops.propagate(x, source, target, TARGETS, reduce, weight=shares)
        return out * torch_ops.scatter(weight, target, TARGETS, reduce)[..., None]

    assert_same_results(outcome(on_graph, x, weight), outcome(from_edges, x, weight))
    assert_close(outcome(graph.at_sources, x), outcome(lambda x: x[source], x))


def test_a_later_change_to_the_edges_does_not_show(device):
    edges, x = torch.stack(edges_on(device)), nodes_on(device)
    graph = Graph(*edges, SOURCES, TARGETS)
    before = outcome(lambda x: layer(x, graph), x)
    edges.fill_(10**6)
    assert_same_results(outcome(lambda x: layer(x, graph), x), before)


def test_a_step_groups_nothing(device):
    graph, x = graph_on(device), nodes_on(device)
    assert groupings_in(lambda: layer(x, graph).sum().backward()) == 0


@pytest.mark.torch_internals
def test_without_grad_mode_the_sources_are_grouped_when_first_needed(device):
    edges, x = edges_on(device), nodes_on(device)
    with torch.no_grad():
        assert groupings_in(lambda: Graph(*edges, SOURCES, TARGETS)) == 1
        graph = Graph(*edges, SOURCES, TARGETS)
        layer(x, graph)
    # Neither may leave its own kind of tensor behind.
    torch.func.grad(lambda x: layer(x, graph).sum())(x)
    groupings_in(lambda: layer(x, graph).sum().backward())
    assert graph._by_source is None
    layer(x, graph)
    assert groupings_in(lambda: layer(x, graph).sum().backward()) == 0


def test_moves_and_copies(device):
    graph, x, file = graph_on("cpu"), nodes_on(device), io.BytesIO()
    torch.save(graph, file)
    file.seek(0)
    expected = layer(x.cpu(), graph).to(device)
    for other in (graph.to(device), copy.deepcopy(graph).to(device), torch.load(file, device)):
        assert other.device.type == device
        assert_close(layer(x, other), expected)
    assert graph.device.type == "cpu"
    assert layer(x.to("meta"), graph.to("meta")).shape == expected.shape


def test_a_stored_graph_opens():
    graph = torch.load(Path(__file__).parents[1] / "fixtures/v0.2.0/graph.pt")
    x = torch.tensor([1.0, 10, 100], requires_grad=True)
    out = graph.propagate(x, weight=torch.tensor([1.0, 2, 3, 4]))
    out.backward(torch.tensor([1.0, 10]))
    assert (out.tolist(), x.grad.tolist()) == ([20, 404], [40, 2, 40])


@pytest.mark.torch_internals
def test_one_compilation_serves_any_graph(device, fresh_compiler):
    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True, dynamic=True)
    x = nodes_on(device)
    for count, stance in [(EDGES, "default"), (77, "fail_on_recompile")]:
        graph = graph_on(device, count)
        with torch.compiler.set_stance(stance):
            actual = outcome(lambda x, graph=graph: compiled(x, graph), x)
        assert_close(actual, outcome(lambda x, graph=graph: layer(x, graph), x))


def test_as_an_attribute_with_any_number_of_nodes(device, fresh_compiler):
    class Model(torch.nn.Module):
        def forward(self, x):
            return self.graph.to(x.device).propagate(x)

    model = Model()
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=True)
    for nodes, stance in [(SOURCES, "default"), (SOURCES + 5, "fail_on_recompile")]:
        model.graph = Graph(*edges_on("cpu"), nodes, 2 * nodes)
        x = torch.randn(nodes, 3, device=device)
        with torch.compiler.set_stance(stance):
            assert_close(compiled(x), model(x))


def test_made_in_inference_mode_and_with_tensors_for_sizes(device):
    edges, sizes, x = edges_on(device), torch.tensor([SOURCES, TARGETS]), nodes_on(device)
    with torch.inference_mode():
        graph = Graph(*edges, *sizes).to(device)
    sizes.zero_()
    plain = Graph(*edges, SOURCES, TARGETS)
    assert_same_results(*(outcome(lambda x, g=g: layer(x, g), x) for g in (graph, plain)))


def test_made_inside_a_compiled_function(device, fresh_compiler):
    def step(x, source, target):
        return layer(x, Graph(source, target, SOURCES, TARGETS))

    arguments = nodes_on(device), *edges_on(device)
    compiled = torch.compile(step, backend="aot_eager", fullgraph=True)
    assert_close(compiled(*arguments), step(*arguments))


@pytest.mark.torch_internals
@pytest.mark.parametrize("strict", [False, True])
def test_as_an_input_of_an_export_and_of_a_checkpoint(device, strict):
    class Model(torch.nn.Module):
        def forward(self, x, graph):
            return layer(x, graph)

    x, file = nodes_on(device), io.BytesIO()
    torch.export.save(torch.export.export(Model(), (x, graph_on(device)), strict=strict), file)
    file.seek(0)
    with torch.no_grad():
        graph = graph_on(device)
    loaded = torch.export.load(file).module()
    actual = outcome(lambda x: loaded(x, graph), x)
    expected = outcome(lambda x: layer(x, graph), x)
    assert_same_results(actual, expected)
    assert_same_results(
        outcome(lambda x: checkpoint(layer, x, graph, use_reentrant=False), x), expected
    )


@pytest.mark.cuda
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad])
def test_in_a_cuda_graph(mode):
    edges, x = edges_on("cuda"), nodes_on("cuda").detach()
    with forbid_host_sync(), mode():
        graph = Graph(*edges, SOURCES, TARGETS)

    def step():
        return outcome(lambda x: layer(x, graph), x.detach().requires_grad_())

    cuda_graph, result = capture(step)
    x.normal_()
    expected = step()
    cuda_graph.replay()
    assert_same_results(result, expected)


def test_rows_of_another_graph_are_refused():
    graph = graph_on("cpu")
    for method, count in [
        (graph.propagate, SOURCES),
        (graph.at_targets, TARGETS),
        (graph.softmax, EDGES),
    ]:
        with pytest.raises(RuntimeError, match=rf"{method.__name__}: .* {count} .* \[31, 2\]"):
            method(torch.ones(31, 2))


def test_the_docstring_example():
    runner = doctest.DocTestRunner()
    runner.run(doctest.DocTestParser().get_doctest(Graph.__doc__, globals(), "Graph", None, None))
    assert (runner.failures, runner.tries) == (0, 2)
