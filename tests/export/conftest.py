"""Each test starts with nothing compiled and nothing counted."""

import pytest
import torch
import torch._dynamo
import torch._functorch.config
import torch._inductor.config

pytest.register_assert_rewrite("export")


@pytest.fixture(autouse=True)
def uncached_compiler():
    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()
    # The caches on disk do not know this library's version, and would serve a stale backward.
    with (
        torch._functorch.config.patch(enable_autograd_cache=False),
        torch._inductor.config.patch(fx_graph_cache=False),
    ):
        yield
    torch.compiler.reset()  # Also frees the memory pool of any CUDA graphs.
