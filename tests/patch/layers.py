"""Subclasses and wrappers of PyTorch's tables, and ways to compare them with patched copies."""

import abc
import contextlib
import copy
import functools

import pytest
import torch
from export.tools import operators_dispatched
from torch import nn
from torch.nn import functional

import torch_ops

both_tables = pytest.mark.parametrize("cls", [nn.Embedding, nn.EmbeddingBag])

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


class InNestedFunction(nn.Embedding):
    def forward(self, ids):
        return torch.stack([super(InNestedFunction, self).forward(row) for row in ids])


class IndexesWeight(nn.Embedding):
    def forward(self, ids):
        return self.weight[ids]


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
        NamesStockClass,
        SuperOfOwnType,
        InNestedFunction,
        nn.EmbeddingBag,
        ScaledBag,
    ],
)


def runs_on_gpuops(model, *inputs):
    return bool(operators_dispatched(lambda: model(*(inputs or [IDS]))))


def with_patched_copy(stock, **options):
    patched = copy.deepcopy(stock)
    assert torch_ops.patch(patched, **options)
    return stock, patched


def output_and_gradients(model, ids=IDS):
    output = model(ids)
    return output, torch.autograd.grad(output.square().sum(), list(model.parameters()))


def call_saved_forward(module, ids):
    return module._old_forward(ids) + 1


def wrap_like_accelerate(module):
    module._old_forward = module.forward
    wrapper = functools.partial(call_saved_forward, module)
    module.forward = functools.update_wrapper(wrapper, module._old_forward)


@contextlib.contextmanager
def one_fake_rank():
    """A mesh of this process alone."""
    if not torch.distributed.is_available():
        pytest.skip("needs torch.distributed")
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    try:
        yield torch.distributed.init_device_mesh("cpu", (1,))
    finally:
        torch.distributed.destroy_process_group()
