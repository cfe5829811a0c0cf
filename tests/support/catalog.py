"""An example call of every operator, which tests/export takes through each way to ship a model.

A family lists its examples in a `catalog_<family>.py` beside this file:

    @example("reduce_accumulate_", floats("columns"), floats("rows", "columns"), writes=["out"])
    def accumulate(out, x):
        torch.ops.gpuops.reduce_accumulate_(out, x)

The function must be valid TorchScript. It should call nothing else that rounds, since results are
compared bit for bit, and return nothing that depends on a write, so that a compiler is free to drop
the write if the schema lets it.
"""

import dataclasses
import functools
import importlib
import inspect
from collections.abc import Callable
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves, tree_map

# The sizes that an example's named dims take, in order of appearance. They all differ and exceed 1,
# or a compiler would assume that two dims are equal or that one broadcasts.
SMALL = (11, 6, 13, 5, 7, 9)
LARGE = (40, 17, 300, 12, 23, 31)


@dataclasses.dataclass(frozen=True)
class Input:
    """A tensor argument. A dim given by name is dynamic, and one given as a number is fixed."""

    dims: tuple[str | int, ...]
    fill: Callable  # (shape, the size of each named dim) -> a CPU tensor
    differentiable: bool = False

    def make(self, size_of, device):
        return self.fill([size_of.get(dim, dim) for dim in self.dims], size_of).to(device)


def floats(*dims, differentiable=True):
    """Values of either sign and of size near 1, so that long products stay finite and nonzero."""

    def fill(shape, _):
        return (torch.randn(shape) / 8).exp() * (2 * torch.randint(2, shape) - 1)

    return Input(dims, fill, differentiable)


def ids(*dims, below, ascending=False):
    """Indices into the dim named `below`."""

    def fill(shape, size_of):
        values = torch.randint(size_of[below], shape)
        return values.sort().values if ascending else values

    return Input(dims, fill)


@dataclasses.dataclass(frozen=True)
class Example:
    operator: str  # such as "sum" or "max.dim"
    call: Callable
    inputs: tuple[Input | list[Input], ...]
    writes: tuple[str, ...]  # parameters of `call`

    def arguments(self, device, sizes=SMALL, *, training=False):
        dims = [dim for spec in tree_leaves(self.inputs) for dim in spec.dims]
        names = dict.fromkeys(dim for dim in dims if isinstance(dim, str))
        size_of = {name: sizes[place] for place, name in enumerate(names)}
        # In-place operators refuse tensors that need a gradient.
        with_grad = training and not self.writes
        return tree_map(
            lambda spec: spec.make(size_of, device).requires_grad_(with_grad & spec.differentiable),
            self.inputs,
        )

    def dynamic_shapes(self):
        def dynamic_dims(spec):
            named = (place for place, dim in enumerate(spec.dims) if isinstance(dim, str))
            return dict.fromkeys(named, torch.export.Dim.DYNAMIC)

        return tree_map(dynamic_dims, self.inputs)

    def written(self, arguments):
        by_name = inspect.signature(self.call).bind(*arguments).arguments
        return tree_leaves([by_name[name] for name in self.writes])


def example(operator, *inputs, writes=()):
    """Make a function an example of `operator`, with an `Input` or a list for each parameter."""
    return lambda call: Example(operator, call, inputs, tuple(writes))


@functools.cache
def all_examples():
    files = sorted(Path(__file__).parent.glob("catalog_*.py"))
    families = [importlib.import_module(f"{__package__}.{file.stem}") for file in files]
    members = (member for family in families for member in vars(family).values())
    return tuple(member for member in members if isinstance(member, Example))
