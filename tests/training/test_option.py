"""Setting `accumulate_into`, and shipping a module that has it."""

import copy
import io
import pickle

import pytest
import torch
from support.training import DENSE, IN_PLACE, Twins, batch, both_modules, loss_of, micro_batch
from torch import nn
from torch.testing import assert_close

import torch_ops
from torch_ops import patch, unpatch

both_classes = pytest.mark.parametrize("cls", [torch_ops.nn.Embedding, torch_ops.nn.EmbeddingBag])
both_targets = pytest.mark.parametrize("target", ["grad", "main_grad"])
BAD_OPTION = "accumulate_into is 'Grad', but must be None, 'grad' or 'main_grad'"


def backward(table):
    micro_batch(table).backward()


@both_classes
def test_constructors_take_it(cls):
    assert cls(4, 2).accumulate_into is None
    for table in (
        cls(4, 2, accumulate_into="grad"),
        cls.from_pretrained(torch.ones(4, 2), accumulate_into="grad"),
        nn.utils.skip_init(cls, 4, 2, accumulate_into="grad"),
    ):
        assert (type(table), table.accumulate_into) == (cls, "grad")
        assert repr(table).endswith(", accumulate_into='grad')")
        assert list(table.state_dict()) == ["weight"]


@both_classes
def test_bad_option_is_refused(cls):
    with pytest.raises(ValueError, match=BAD_OPTION):
        cls(4, 2, accumulate_into="Grad")
    with pytest.raises(ValueError, match=BAD_OPTION):
        cls.from_pretrained(torch.ones(4, 2), accumulate_into="Grad")
    table = cls(12, 2)
    table.accumulate_into = "Grad"
    with pytest.raises(ValueError, match=BAD_OPTION):
        table(batch(0, "cpu"))


def test_patch_refuses_a_bad_option_before_it_changes_anything():
    table = nn.Embedding(4, 2)
    with pytest.raises(ValueError, match=BAD_OPTION):
        patch(table, accumulate_into="Grad")
    assert type(table) is nn.Embedding


def test_patch_sets_it_on_all_of_ours_and_unpatch_removes_it():
    integers = nn.Embedding.from_pretrained(torch.ones(4, 2, dtype=torch.int8))
    model = nn.Sequential(torch_ops.nn.Embedding(4, 2), nn.EmbeddingBag(4, 2), integers)

    def options():
        return [getattr(table, "accumulate_into", "absent") for table in model]

    assert patch(model, accumulate_into="grad") == ["0", "1"]
    assert patch(model, accumulate_into="grad") == patch(model) == []
    assert options() == ["grad", "grad", "absent"]
    assert patch(model, accumulate_into="main_grad") == ["0", "1"]
    assert options() == ["main_grad", "main_grad", "absent"]
    assert unpatch(model) == ["0", "1"]
    assert options() == ["absent"] * 3


@both_modules
def test_attribute_switches_it(device, kind):
    twins = Twins(kind, device)
    twins.ours.accumulate_into = "grad"
    twins.train(backward, IN_PLACE)
    twins.ours.accumulate_into = None
    twins.train(backward, DENSE)


@both_modules
@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda table: pickle.loads(pickle.dumps(table))],
    ids=["deepcopy", "pickle"],
)
def test_copy_accumulates_into_its_own_grad(device, kind, duplicate):
    twins = Twins(kind, device, "grad")
    original, before = twins.ours, twins.ours.weight.grad.clone()
    twins.ours = duplicate(original)
    twins.ours.weight.grad = before.clone()
    twins.train(backward, IN_PLACE)
    assert_close(original.weight.grad, before)


def scripted(table, ids):
    file = io.BytesIO()
    torch.jit.save(torch.jit.script(table), file)
    return torch.jit.load(io.BytesIO(file.getvalue()))


def traced(table, ids):
    return torch.jit.trace(table, ids)


def exported(table, ids):
    return torch.export.export(table, (ids,)).module()


def exported_strictly(table, ids):
    return torch.export.export(table, (ids,), strict=True).module()


def fx_traced(table, ids):
    return torch.fx.symbolic_trace(table)


@both_modules
@both_targets
@pytest.mark.parametrize(
    "to_graph",
    [
        pytest.param(scripted, marks=pytest.mark.torchscript),
        pytest.param(traced, marks=pytest.mark.torchscript),
        exported,
        exported_strictly,
        fx_traced,
    ],
)
def test_graphs_hold_only_the_lookup(device, kind, target, to_graph):
    twins, ids = Twins(kind, device, target, with_grad=False), batch(0, device)
    twins.ours = to_graph(twins.ours, ids)
    code = str(getattr(twins.ours, "inlined_graph", twins.ours.code)).replace("::", ".")
    assert "gpuops.embedding" in code
    assert "accumulate" not in code
    for _ in range(2):
        twins.train(lambda table: loss_of(table(ids)).backward(), DENSE)
