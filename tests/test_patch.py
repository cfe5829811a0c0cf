"""`patch` and `unpatch` change which operator does a lookup, and nothing else."""

import abc
import copy
import functools
import importlib
import inspect
import pickle
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.ao import quantization
from torch.nn import functional
from torch.nn.utils import parametrize
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode

import torch_ops
from torch_ops import patch, unpatch

IDS = torch.tensor([[1, 9, 1, 0], [7, 1, 9, 3]])


class Scaled(nn.Embedding):
    def forward(self, ids):
        return super().forward(ids) * 3


class Shifted(Scaled):
    def forward(self, ids):
        return super(Shifted, self).forward(ids) + 1  # noqa: UP008


class OnlyInitialises(nn.Embedding):
    def reset_parameters(self):
        nn.init.uniform_(self.weight)


class Decorated(nn.Embedding):
    @torch.enable_grad()
    def forward(self, ids):
        return super().forward(ids)


class UsesHelper(nn.Embedding):
    def forward(self, ids):
        return self.look_up(ids).tanh()

    def look_up(self, ids):
        return super().forward(ids)


class Negating(abc.ABC):  # noqa: B024 (here for its metaclass)
    def forward(self, ids):
        return -super().forward(ids)


class Mixed(Negating, nn.Embedding):
    pass


class OwnPickle(nn.Embedding):
    def __reduce__(self):
        return type(self), (self.num_embeddings, self.embedding_dim), self.__dict__


class ScaledBag(nn.EmbeddingBag):
    def forward(self, ids):
        return super().forward(ids) * 3


class FunctionalBag(nn.EmbeddingBag):
    def forward(self, ids):
        return functional.embedding_bag(ids, self.weight)


class CallsFunctional(nn.Embedding):
    def forward(self, ids):
        return functional.embedding(ids, self.weight * 2)


class InheritsFunctional(CallsFunctional):
    def forward(self, ids):
        return super().forward(ids) + 1


class NamesStockClass(nn.Embedding):
    def forward(self, ids):
        return nn.Embedding.forward(self, ids)


class SuperOfOwnType(nn.Embedding):
    def forward(self, ids):
        return super(type(self), self).forward(ids)


class NeverUsesHelper(nn.Embedding):
    def forward(self, ids):
        return functional.embedding(ids, self.weight)

    def look_up(self, ids):
        return super().forward(ids)


class InterceptsLookup(nn.Parameter):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs or {})
        return result * 2 if function is functional.embedding else result


class Doubling(nn.Module):
    def forward(self, weight):
        return weight * 2


every_patchable_class = pytest.mark.parametrize(
    "cls",
    [
        nn.Embedding,
        Scaled,
        Shifted,
        OnlyInitialises,
        Decorated,
        UsesHelper,
        Mixed,
        OwnPickle,
        nn.EmbeddingBag,
        ScaledBag,
    ],
)


class RecordNamespaces(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.seen.add(operator.namespace)
        return operator(*args, **(kwargs or {}))


def runs_on_gpuops(model):
    with RecordNamespaces() as namespaces:
        model(IDS)
    return "gpuops" in namespaces.seen


def output_and_gradients(model, ids=IDS):
    output = model(ids)
    return output, torch.autograd.grad(output.square().sum(), list(model.parameters()))


@pytest.fixture
def importable_subclass(tmp_path, monkeypatch):
    """`Scaled` in a file of its own, which a new process can import without the library."""
    (tmp_path / "user_layers.py").write_text("from torch import nn\n" + inspect.getsource(Scaled))
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.import_module("user_layers").Scaled


def load_in_new_process(modules, folder):
    """Check that pickled `modules` give the same outputs, and tell which are patched."""
    torch.save((modules, IDS, [module(IDS) for module in modules]), folder / "model.pt")
    program = """
import sys, torch
sys.path.append(sys.argv[1])
modules, ids, expected = torch.load(sys.argv[1] + "/model.pt", weights_only=False)
torch.testing.assert_close([module(ids) for module in modules], expected)
if "torch_ops" in sys.modules:
    print([isinstance(module, sys.modules["torch_ops"].nn.Embedding) for module in modules])
else:
    print("torch_ops not imported")
"""
    command = [sys.executable, "-c", program, str(folder)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def call_saved_forward(module, ids):
    return module._old_forward(ids) + 1


def wrap_like_accelerate(module):
    module._old_forward = module.forward
    wrapper = functools.partial(call_saved_forward, module)
    module.forward = functools.update_wrapper(wrapper, module._old_forward)


@every_patchable_class
def test_round_trip_keeps_behaviour(device, cls):
    module = cls(10, 6, padding_idx=0, device=device)
    ids = IDS.to(device)
    expected = output_and_gradients(module, ids)

    assert patch(module) == [""]
    assert isinstance(module, cls)
    assert isinstance(module, torch_ops.nn.Embedding | torch_ops.nn.EmbeddingBag)
    assert type(module).__name__ == cls.__name__
    assert_close(output_and_gradients(module, ids), expected)

    assert unpatch(module) == [""]
    assert type(module) is cls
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
        NamesStockClass,
        SuperOfOwnType,
        NeverUsesHelper,
        FunctionalBag,
    ],
)
def test_subclass_with_its_own_lookup_is_left_alone(cls):
    module = cls(10, 6)
    assert patch(module) == []
    assert type(module) is cls


def test_wrapper_tensor_weight_is_left_alone():
    module = nn.Embedding.from_pretrained(TwoTensor(torch.ones(10, 6), torch.ones(10, 6)))
    assert patch(module) == []


@pytest.mark.skipif(not torch.distributed.is_available(), reason="needs torch.distributed")
@pytest.mark.parametrize("cls", [nn.Embedding, nn.EmbeddingBag])
def test_dtensor_weight_is_patched_if_its_shard_is_plain(cls):
    from torch.distributed.tensor import DTensor, init_device_mesh
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    try:
        mesh = init_device_mesh("cpu", (1,))
        shards = [torch.ones(10, 6), TwoTensor(torch.ones(10, 6), torch.ones(10, 6))]
        tables = (cls.from_pretrained(DTensor.from_local(shard, mesh)) for shard in shards)
        assert patch(nn.ModuleList(tables)) == ["0"]
    finally:
        torch.distributed.destroy_process_group()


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


def test_subclass_hook_sees_the_generated_class_once():
    seen = []

    class Registering(nn.Embedding):
        def __init_subclass__(cls):
            seen.append(cls)

    model = nn.Sequential(Registering(10, 6), Registering(10, 6))
    patch(model)
    assert seen == [type(model[0])]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_quantize_dynamic_needs_an_unpatched_model():
    def is_quantised(model):
        config = {nn.Embedding: quantization.float_qparams_weight_only_qconfig}
        return not isinstance(quantization.quantize_dynamic(model, config)[0], nn.Embedding)

    model = nn.Sequential(nn.Embedding(10, 8))
    patch(model)
    assert not is_quantised(model)
    unpatch(model)
    assert is_quantised(model)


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


@pytest.mark.torchscript
@pytest.mark.parametrize("cls", [nn.Embedding, OnlyInitialises, nn.EmbeddingBag])
def test_patched_model_scripts(cls):
    model = nn.Sequential(cls(10, 6))
    torch.jit.script(model)  # TorchScript's cache must not serve this for the patched model.
    patch(model)
    scripted = torch.jit.script(model)
    assert "gpuops::embedding" in str(scripted.inlined_graph)
    assert_close(scripted(IDS), model(IDS))


def test_patched_subclass_compiles_without_a_graph_break():
    model = nn.Sequential(Shifted(10, 6))
    expected = output_and_gradients(model)
    patch(model)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    assert_close(output_and_gradients(compiled), expected)


@every_patchable_class
@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))],
    ids=["deepcopy", "pickle"],
)
def test_copy_is_patched_and_independent(cls, duplicate):
    module = cls(10, 6)
    patch(module)
    clone = duplicate(module)
    assert type(clone) is type(module)
    assert clone.weight is not module.weight
    assert_close(clone(IDS), module(IDS))
    assert unpatch(clone) == [""]
    assert runs_on_gpuops(module)


def test_patched_model_loads_in_a_new_process(tmp_path, importable_subclass):
    model = nn.ModuleList([nn.Embedding(10, 6), importable_subclass(10, 6)])
    patch(model)
    assert load_in_new_process(model, tmp_path) == "[True, True]"


def test_unpatched_model_loads_without_the_library(tmp_path, importable_subclass):
    classes = [nn.Embedding, importable_subclass, torch_ops.nn.Embedding]
    model = nn.ModuleList(cls(10, 6) for cls in classes)
    assert patch(model) == ["0", "1"]
    assert unpatch(model) == ["0", "1", "2"]
    assert load_in_new_process(model, tmp_path) == "torch_ops not imported"


@pytest.mark.parametrize("convert", [patch, unpatch])
def test_refuses_what_is_not_a_module(convert):
    with pytest.raises(TypeError, match=r"must be a torch\.nn\.Module, but got OrderedDict"):
        convert(nn.Embedding(10, 6).state_dict())
