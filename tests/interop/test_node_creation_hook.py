"""Newer torch shows each autograd node to a hook, and ours must be among them."""

import pytest
import torch

pytestmark = pytest.mark.torch_internals


@pytest.mark.skipif(
    not hasattr(torch.autograd.graph, "node_creation_hook"), reason="this torch has no such hook"
)
def test_the_hook_sees_the_node_once(device):
    values = torch.ones(3, device=device, requires_grad=True)
    seen = []
    with torch.autograd.graph.node_creation_hook(lambda node: seen.append(node.name())):
        total = torch.ops.gpuops.sum(values)
    assert seen.count(total.grad_fn.name()) == 1
