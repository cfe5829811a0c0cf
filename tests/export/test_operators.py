"""Each example alone, through the routes that generate no code."""

import dataclasses

import pytest
import torch
from export.calls import Calls, every_example
from export.tools import reloaded
from support.catalog import LARGE, SMALL


def assert_torchscript_matches(example, device, graph, converted):
    assert f"gpuops::{example.operator.partition('.')[0]}(" in str(graph)
    calls = Calls(example)
    for sizes in (SMALL, SMALL, SMALL, LARGE):  # The executor profiles before it optimises.
        calls.assert_matched_by(converted, calls.arguments(device, sizes, training=True))


@pytest.mark.torchscript
@every_example
@pytest.mark.parametrize("saved", [False, True], ids=["fresh", "reloaded"])
def test_script(device, example, saved):
    scripted = torch.jit.script(example.call)
    if saved:
        scripted = reloaded(scripted, torch.jit)
    converted = Calls(dataclasses.replace(example, call=scripted))
    assert_torchscript_matches(example, device, scripted.graph, converted)


@pytest.mark.torchscript
@every_example
@pytest.mark.parametrize("saved", [False, True], ids=["fresh", "reloaded"])
def test_trace(device, example, saved):
    if example.operator == "_broadcast_backward":
        pytest.skip("torch.jit.trace takes no list of bools, and records no backward")
    calls = Calls(example)
    traced = torch.jit.trace(calls, (calls.arguments(device),))
    if saved:
        traced = reloaded(traced, torch.jit)
    assert_torchscript_matches(example, device, traced.graph, traced)


@every_example
def test_export(device, example):
    calls = Calls(example)
    program = calls.export(device)
    targets = [node.target for node in program.graph.nodes]
    operators = [target.name() for target in targets if isinstance(target, torch._ops.OpOverload)]
    assert f"gpuops::{example.operator}" in operators
    for form in (program, program.run_decompositions()):
        loaded = reloaded(form, torch.export).module()
        calls.assert_matched_by(loaded, calls.arguments(device, LARGE, training=True))


@every_example
def test_compile(device, example):
    calls = Calls(example)
    compiled = torch.compile(calls, backend="aot_eager", fullgraph=True, dynamic=True)
    calls.assert_matched_by(compiled, calls.arguments(device, training=True))
    with torch.compiler.set_stance("fail_on_recompile"):
        calls.assert_matched_by(compiled, calls.arguments(device, LARGE, training=True))
