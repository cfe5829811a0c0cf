"""`patch` and `unpatch` change which operator does a lookup, and nothing else."""

import copy

import pytest
import torch
from patch.layers import (
    IDS,
    CallsFunctional,
    Doubling,
    FunctionalBag,
    IndexesWeight,
    InheritsFunctional,
    InterceptsLookup,
    NeverUsesHelper,
    Scaled,
    both_tables,
    every_patchable_class,
    one_fake_rank,
    output_and_gradients,
    runs_on_gpuops,
    with_patched_copy,
    wrap_like_accelerate,
)
from torch import nn
from torch.nn.utils import parametrize
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor

import torch_ops
from torch_ops import is_patched, patch, unpatch

pytestmark = pytest.mark.torch_internals


@every_patchable_class
def test_round_trip_keeps_behaviour(device, cls):
    module = cls(10, 6, padding_idx=0, device=device)
    ids, attributes = IDS.to(device), set(vars(module))
    expected = output_and_gradients(module, ids)

    assert patch(module) == [""]
    assert type(module) is cls
    assert is_patched(module)
    assert_close(output_and_gradients(module, ids), expected)

    assert unpatch(module) == [""]
    assert not is_patched(module)
    assert vars(module).keys() == attributes
    assert_close(output_and_gradients(module, ids), expected)


@every_patchable_class
def test_lookup_really_changes_and_only_once(cls):
    model = nn.Sequential(cls(10, 6))
    assert unpatch(model) == []
    assert (patch(model), patch(model), runs_on_gpuops(model)) == (["0"], [], True)
    assert (unpatch(model), unpatch(model), runs_on_gpuops(model)) == (["0"], [], False)


@pytest.mark.parametrize(
    "cls",
    [
        CallsFunctional,
        InheritsFunctional,
        IndexesWeight,
        NeverUsesHelper,
        FunctionalBag,
    ],
)
def test_subclass_with_its_own_lookup_is_left_alone(cls):
    module = cls(10, 6)
    assert patch(module) == []
    assert not is_patched(module)


def test_wrapper_tensor_weight_is_left_alone():
    module = nn.Embedding.from_pretrained(TwoTensor(torch.ones(10, 6), torch.ones(10, 6)))
    assert patch(module) == []


@pytest.mark.parametrize("cls", [nn.Embedding, nn.EmbeddingBag])
def test_dtensor_weight_is_patched_if_its_shard_is_plain(cls):
    with one_fake_rank() as mesh:
        from torch.distributed.tensor import DTensor

        shards = [torch.ones(10, 6), TwoTensor(torch.ones(10, 6), torch.ones(10, 6))]
        tables = (cls.from_pretrained(DTensor.from_local(shard, mesh)) for shard in shards)
        assert patch(nn.ModuleList(tables)) == ["0"]


def test_integer_table_is_left_alone():
    assert patch(nn.Embedding.from_pretrained(torch.ones(10, 6, dtype=torch.int8))) == []


def test_weight_that_intercepts_functions_is_left_alone():
    module = nn.Embedding(10, 6)
    module.weight = InterceptsLookup(torch.ones(10, 6))
    assert patch(module) == []
    assert module(IDS).eq(2).all()


def test_weight_of_a_passive_subclass_is_patched():
    class Tagged(nn.Parameter):
        pass

    module = nn.Embedding(10, 6)
    module.weight = Tagged(torch.ones(10, 6))
    assert patch(module) == [""]


def test_parametrized_integer_table_is_left_alone():
    module = nn.Embedding.from_pretrained(torch.ones(10, 6, dtype=torch.int8))
    assert patch(parametrize.register_parametrization(module, "weight", Doubling())) == []


def test_keeps_objects_ties_and_hooks():
    table, head = nn.Embedding(10, 6), nn.Linear(6, 10)
    weight = head.weight = table.weight
    model = nn.Sequential(table, head)
    events = []
    table.register_forward_pre_hook(lambda *_: events.append("before"))
    table.register_forward_hook(lambda *_: events.append("after"))
    weight.register_hook(lambda _: events.append("gradient"))
    expected = output_and_gradients(model)

    for convert in (patch, unpatch):
        events.clear()
        assert convert(model) == ["0"]
        assert model[0] is table
        assert table.weight is head.weight is weight
        assert list(model.state_dict()) == ["0.weight", "1.weight", "1.bias"]
        assert_close(output_and_gradients(model), expected)
        assert events == ["before", "after", "gradient"]


def test_names_are_nested_and_a_shared_module_is_named_once():
    shared = nn.Embedding(10, 6)
    model = nn.ModuleDict({"encoder": nn.Sequential(shared, Scaled(10, 6)), "decoder": shared})
    assert patch(model) == ["encoder.0", "encoder.1"]
    assert runs_on_gpuops(model["decoder"])


@pytest.mark.parametrize("cls", [nn.Embedding, Scaled])
@pytest.mark.parametrize("patch_first", [False, True])
@pytest.mark.parametrize("unpatch_first", [False, True])
def test_parametrizations_in_any_order(cls, patch_first, unpatch_first):
    module = cls(10, 6)
    expected = module(IDS) * 2

    if patch_first:
        patch(module)
    parametrize.register_parametrization(module, "weight", Doubling())
    assert patch(module) == ([] if patch_first else [""])
    assert runs_on_gpuops(module)
    assert_close(module(IDS), expected)

    if unpatch_first:
        assert unpatch(module) == [""]
        assert_close(module(IDS), expected)
    parametrize.remove_parametrizations(module, "weight")
    assert runs_on_gpuops(module) is not unpatch_first
    unpatch(module)
    assert type(module) is cls
    assert_close(module(IDS), expected)


def test_patching_a_parametrized_copy_spares_the_original():
    original = parametrize.register_parametrization(nn.Embedding(10, 6), "weight", Doubling())
    clone = copy.deepcopy(original)
    patch(clone)
    assert runs_on_gpuops(clone)
    assert not runs_on_gpuops(original)


@pytest.mark.parametrize("cls", [nn.Embedding, Scaled])
@pytest.mark.parametrize("patch_first", [False, True])
def test_forward_wrapped_on_the_instance(cls, patch_first):
    module = cls(10, 6)
    expected = module(IDS) + 1
    if patch_first:
        patch(module)
    wrap_like_accelerate(module)

    assert patch(module) == ([] if patch_first else [""])
    assert runs_on_gpuops(module)
    assert_close(module(IDS), expected)
    assert unpatch(module) == [""]
    assert not runs_on_gpuops(module)
    assert_close(module(IDS), expected)


def test_forward_replaced_on_the_instance_is_left_alone():
    module = nn.Embedding(10, 6)
    stock_forward = module.forward
    module.forward = lambda ids: stock_forward(ids) + 1
    assert patch(module) == []


@pytest.mark.torchscript
def test_scripted_submodule_is_left_alone():
    model = nn.ModuleList([torch.jit.script(nn.Embedding(10, 6)), nn.Embedding(10, 6)])
    assert patch(model) == ["1"]
    assert unpatch(model) == ["1"]


@pytest.mark.parametrize("convert", [patch, unpatch])
def test_refuses_what_is_not_a_module(convert):
    with pytest.raises(TypeError, match=r"must be a torch\.nn\.Module, but got OrderedDict"):
        convert(nn.Embedding(10, 6).state_dict())


def test_is_patched_speaks_of_the_module_itself():
    model = nn.Sequential(nn.Embedding(10, 6), torch_ops.nn.EmbeddingBag(10, 6), nn.Linear(6, 6))
    assert list(map(is_patched, model.modules())) == [False, False, True, False]
    patch(model)
    assert list(map(is_patched, model.modules())) == [False, True, True, False]
    with pytest.raises(TypeError, match=r"module must be a torch\.nn\.Module, but got Parameter"):
        is_patched(model[0].weight)


@both_tables
def test_other_modules_of_the_class_stay_on_pytorch(cls):
    stock, patched = with_patched_copy(cls(10, 6))
    assert runs_on_gpuops(patched)
    assert not runs_on_gpuops(stock)
    assert not runs_on_gpuops(cls(10, 6))


def test_table_in_a_buffer_is_judged_like_a_parameter():
    tables = nn.ModuleList(nn.Embedding(10, 6) for _ in range(2))
    for table, dtype in zip(tables, (torch.int8, torch.float32), strict=True):
        del table.weight
        table.register_buffer("weight", torch.ones(10, 6, dtype=dtype))
    assert patch(tables) == ["1"]


@pytest.mark.parametrize("cls", [torch_ops.nn.Embedding, torch_ops.nn.EmbeddingBag])
def test_unpatch_converts_our_classes_under_wrappers(cls):
    module = parametrize.register_parametrization(cls(10, 6), "weight", Doubling())
    wrap_like_accelerate(module)
    expected = module(IDS)
    assert unpatch(module) == [""]
    assert parametrize.type_before_parametrizations(module) is getattr(nn, cls.__name__)
    assert not runs_on_gpuops(module)
    assert_close(module(IDS), expected)
