"""Each example through the routes that generate no code."""

import dataclasses

import pytest
import torch
from export.calls import Calls
from export.tools import reloaded
from support.catalog import LARGE, SMALL, all_examples, examples_by_family, for_each

# Most of the time that an export or a compilation takes does not depend on the graph's size.
every_family = pytest.mark.parametrize(
    "examples", examples_by_family().values(), ids=list(examples_by_family())
)


def assert_torchscript_matches(example, device, graph, converted):
    assert f"gpuops::{example.operator.partition('.')[0]}(" in str(graph)
    calls = Calls(example)
    for sizes in (SMALL, SMALL, SMALL, LARGE):  # The executor profiles before it optimises.
        calls.assert_matched_by(converted, calls.arguments(device, sizes, training=True))


@pytest.mark.torchscript
@for_each(all_examples())
@pytest.mark.parametrize("saved", [False, True], ids=["fresh", "reloaded"])
def test_script(device, example, saved):
    scripted = torch.jit.script(example.call)
    if saved:
        scripted = reloaded(scripted, torch.jit)
    converted = Calls(dataclasses.replace(example, call=scripted))
    assert_torchscript_matches(example, device, scripted.graph, converted)


@pytest.mark.torchscript
@for_each(all_examples())
@pytest.mark.parametrize("saved", [False, True], ids=["fresh", "reloaded"])
def test_trace(device, example, saved):
    if example.operator == "_broadcast_backward":
        pytest.skip("torch.jit.trace takes no list of bools, and records no backward")
    calls = Calls(example)
    traced = torch.jit.trace(calls, (calls.arguments(device),))
    if saved:
        traced = reloaded(traced, torch.jit)
    assert_torchscript_matches(example, device, traced.graph, traced)


@every_family
def test_export(device, examples):
    calls = Calls(*examples)
    program = calls.export(device)
    targets = [node.target for node in program.graph.nodes]
    operators = [target.name() for target in targets if isinstance(target, torch._ops.OpOverload)]
    assert {f"gpuops::{example.operator}" for example in examples} <= set(operators)
    for form in (program, program.run_decompositions()):
        loaded = reloaded(form, torch.export).module()
        calls.assert_matched_by(loaded, calls.arguments(device, LARGE, training=True))


@every_family
def test_compile(device, examples):
    calls = Calls(*examples)
    compiled = torch.compile(calls, backend="aot_eager", fullgraph=True, dynamic=True)
    calls.assert_matched_by(compiled, calls.arguments(device, training=True))
    with torch.compiler.set_stance("fail_on_recompile"):
        calls.assert_matched_by(compiled, calls.arguments(device, LARGE, training=True))
