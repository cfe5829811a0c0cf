"""Under torch.compile: what is fused, what goes to the overrides, and what is cached."""

import pytest
import torch
from export.tools import require_inductor
from support.compare import assert_same_results
from support.scatter import skewed
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import torch_ops
from torch_ops._interop.compiled_switch.fuse import fuse_messages

pytestmark = [pytest.mark.torch_internals, pytest.mark.usefixtures("fresh_compiler")]

NODES, EDGES = 20, 300


def spread(index, like):
    return index.view(-1, *[1] * (like.dim() - 1)).expand_as(like)


def summed(messages, target, like):
    return messages.new_zeros(like.shape).scatter_add_(0, spread(target, messages), messages)


def attention(x, weight, edges):
    for _ in range(2):
        x = summed(x.index_select(0, edges[0]) * weight.unsqueeze(-1), edges[1], x)
    return x


def one_weight_and_negative_indices(x, weight, edges):
    messages = weight[:, :1, None] * x[edges[0] - NODES]
    return torch.zeros_like(x).index_put((edges[1] - NODES,), messages, accumulate=True)


def onto_the_nodes(x, weight, edges):
    return x.index_add(0, edges[1], x[edges[0]]) * weight.sum()


def strongest(x, weight, edges):
    messages = x[edges[0]] * weight[..., None]
    index = spread(edges[1], messages)
    return torch.zeros_like(x).scatter_reduce(0, index, messages, "amax", include_self=False)


def mean_with_the_zeros(x, weight, edges):
    out = weight.new_zeros(NODES, 2).scatter_reduce(0, spread(edges[1], weight), weight, "mean")
    return x * out[..., None]


def a_weight_for_each_column(x, weight, edges):
    return summed(x[edges[0]] * weight.repeat(1, 2)[:, None], edges[1], x)


def an_index_for_each_element(x, weight, edges):
    return x[..., 0].scatter_add(0, edges.T, weight) + x[edges[0], edges[1] % 2].sum()


def an_index_spread_the_other_way(x, weight, edges):
    square = weight[:4, :1] * x[:4, 0]
    return x.new_zeros(NODES, 4).scatter_add(0, edges[0, :4].expand(4, 4), square)


def a_weight_that_broadcasts_the_rows(x, weight, edges):
    return summed(x[edges[0, :1]] * weight[..., None], edges[1], x)


def onto_channels_last(x, weight, edges):
    start = x.new_zeros(NODES, 2, 2, 2).contiguous(memory_format=torch.channels_last)
    out = start.index_put((edges[1],), x.view(-1, 2, 2, 2)[edges[0]], accumulate=True)
    return out.as_strided([NODES, 8], [8, 1]) * weight.sum()


def with_narrow_rows(x, weight, edges):
    return summed(x.round().bfloat16()[edges[0]] * weight[..., None], edges[1], x)


STEPS = [
    attention,
    one_weight_and_negative_indices,
    onto_the_nodes,
    strongest,
    mean_with_the_zeros,
    a_weight_for_each_column,
    an_index_for_each_element,
    an_index_spread_the_other_way,
    a_weight_that_broadcasts_the_rows,
    onto_channels_last,
]


def arguments(device, edges=EDGES):
    x, weight = (
        torch.randn(shape, dtype=torch.float64).to(device).requires_grad_()
        for shape in ([NODES, 2, 4], [edges, 2])
    )
    return x, weight, skewed(NODES, 2 * edges, device).view(2, -1)


def outcome(step, x, weight, edges):
    out = step(x, weight, edges)
    return out.detach(), *torch.autograd.grad(out, (x, weight), out.detach())


def fused_graph(function, given):
    from torch._inductor.decomposition import select_decomp_table

    traced = make_fx(function)(*given)
    graph = make_fx(torch.func.functionalize(traced), select_decomp_table(), "fake")(
        *(x.detach() for x in given)
    )
    fuse_messages(graph)
    return graph


@pytest.mark.parametrize("step", STEPS)
def test_the_pass_changes_no_value(device, step):
    given = arguments(device)
    graph = fused_graph(lambda *given: outcome(step, *given), given)
    assert_close(graph(*(x.detach() for x in given)), outcome(step, *given))


def test_rows_of_a_narrower_type_than_their_weights(device):
    given = arguments(device)
    graph = fused_graph(with_narrow_rows, given)
    assert "gpuops_runtime.propagate" in graph.code
    with torch.no_grad():
        assert_close(graph(*given), with_narrow_rows(*given))


def test_layers_share_groupings_and_no_message_is_left():
    given = arguments("cpu")
    nodes = fused_graph(lambda *given: outcome(attention, *given), given).graph.nodes
    names = [str(node.target).split(".")[1] for node in nodes if node.op == "call_function"]
    assert [names.count(name) for name in ("_group_edges", "propagate", "_edge_dots")] == [2, 4, 2]
    assert all(node.meta["val"].numel() < EDGES * 8 for node in nodes if node.op == "call_function")


def both_routes(x, weight, edges):
    resized = torch.nn.functional.interpolate(x, scale_factor=2).sum(-1)  # Stays Inductor's.
    return (
        attention(x, weight, edges)[..., 0] + an_index_for_each_element(x, weight, edges) + resized
    )


def calls_taken(step, given):
    with torch_ops.enable() as switch:
        result = outcome(step, *given)
    return result, {each.call: each.times for each in switch.report().taken}


def is_ours(step, given):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        outcome(step, *given)
    return any(event.name.startswith("gpuops") for event in profile.events())


def test_compiled_code_follows_the_switch_in_memory_and_on_disk(device):
    require_inductor()
    compiled = torch.compile(both_routes, fullgraph=True, dynamic=True)
    given = arguments(device)
    for _ in range(2):  # The second time, both come from the caches on disk.
        torch.compiler.reset()
        assert not is_ours(compiled, given)
        result, taken = calls_taken(compiled, given)
        assert taken == {"fused by torch.compile": 4, "scatter_reduce": 1, "index_put": 1}
        assert_close(result, outcome(both_routes, *given))
        assert not is_ours(compiled, given)
        with torch.compiler.set_stance("fail_on_recompile"):
            assert not is_ours(compiled, given)
            assert_same_results(calls_taken(compiled, given)[0], result)
            larger = arguments(device, 5000)
            assert_close(calls_taken(compiled, larger)[0], outcome(both_routes, *larger))
