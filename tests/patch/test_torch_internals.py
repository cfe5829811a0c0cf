"""The private parts of torch that we use still mean what we take them to mean."""

import pytest
import torch
from functorch.compile import aot_function, nop
from patch.layers import one_fake_rank

from torch_ops.nn import _torch_internals

pytestmark = pytest.mark.torch_internals


def test_tracers_stand_in_with_the_known_tensors():
    seen = set()

    class Observer(torch.nn.Module):
        def forward(self, x):
            seen.add(type(x))
            return x + 1

    torch.export.export(Observer(), (torch.ones(2),), strict=False)
    aot_function(Observer().forward, nop)(torch.ones(2))
    assert seen == set(_torch_internals.TRACING_TENSORS)


def test_local_shard():
    with one_fake_rank() as mesh:
        from torch.distributed.tensor import DTensor

        values = torch.ones(3)
        shard = _torch_internals.local_shard(DTensor.from_local(values, mesh))
        assert (type(shard), shard.data_ptr()) == (torch.Tensor, values.data_ptr())


def test_forgotten_graph_is_compiled_again():
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    double = torch.compile(lambda x: x * 2, backend=backend)
    for expected in (1, 2):
        double(torch.ones(2))
        double(torch.ones(2))
        assert len(graphs) == expected
        _torch_internals.forget_compiled_graphs()
