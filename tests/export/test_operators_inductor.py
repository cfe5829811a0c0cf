"""The whole catalog through Inductor, as one module because each compilation is slow."""

import pytest
import torch
from export.calls import Calls
from export.tools import aoti_package, cuda_graphs_skipped, operators_dispatched, require_inductor
from support.catalog import LARGE, SMALL, all_examples
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves


@pytest.fixture
def calls():
    return Calls(*all_examples())


def assert_trains_like_eager(calls, compiled, groups):
    # Inductor writes its own code for the ATen calls in a backward, which may round otherwise.
    calls.assert_matched_by(compiled, groups, assert_same_gradient=assert_close)


def test_one_compilation_serves_any_size(device, calls):
    require_inductor()
    compiled = torch.compile(calls, fullgraph=True, dynamic=True)
    assert_trains_like_eager(calls, compiled, calls.arguments(device, training=True))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_trains_like_eager(calls, compiled, calls.arguments(device, LARGE, training=True))


def test_aoti_package_serves_any_size(device, calls, tmp_path):
    loaded = torch._inductor.aoti_load_package(aoti_package(calls.export(device), device, tmp_path))
    for sizes in (SMALL, LARGE):
        calls.assert_matched_by(loaded, calls.arguments(device, sizes))


@pytest.mark.cuda
def test_reduce_overhead_replays_every_call_with_new_data(calls):
    require_inductor()
    groups = calls.arguments("cuda", training=True)
    for example, arguments in zip(calls.examples, groups, strict=True):
        for tensor in example.written(arguments):
            # Inductor captures no graph that writes to an input whose address may change.
            torch._dynamo.mark_static_address(tensor)
    compiled = torch.compile(calls, mode="reduce-overhead", fullgraph=True, dynamic=False)

    for _ in range(4):  # A warm-up, the capture and two replays.
        with torch.no_grad():
            for old, new in zip(*map(tree_leaves, (groups, calls.arguments("cuda"))), strict=True):
                old.copy_(new)
        torch.compiler.cudagraph_mark_step_begin()
        assert_trains_like_eager(calls, compiled, groups)

    assert cuda_graphs_skipped() == 0
    torch.compiler.cudagraph_mark_step_begin()
    assert operators_dispatched(lambda: compiled(groups)) == set()
