"""An example call of every operator, from which tests/promises and tests/export are driven.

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
from collections.abc import Callable, Sequence
from pathlib import Path

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from support.kernel_paths import KernelPath, tensors_in
from support.schemas import overload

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
    writes: Sequence[str] = ()
    variants: Sequence[dict] = ()
    sizes: Sequence[tuple[int, ...]] = ()
    paths: Sequence[KernelPath] = ()

    def __str__(self):
        return f"{self.operator}-{self.call.__name__}"

    def arguments(self, device, sizes=SMALL, *, training=False):
        return self._made(self.inputs, device, sizes, training)

    def dynamic_shapes(self):
        def dynamic_dims(spec):
            named = (place for place, dim in enumerate(spec.dims) if isinstance(dim, str))
            return dict.fromkeys(named, torch.export.Dim.DYNAMIC)

        return tree_map(dynamic_dims, self.inputs)

    def written(self, arguments):
        by_name = inspect.signature(self.call).bind(*arguments).arguments
        return tree_leaves([by_name[name] for name in self.writes])

    def operator_calls(self, device, *, training=False):
        """The operator's arguments by their schema names: the example's, then each variant's."""
        for variant in ({}, *self.variants):
            arguments = self.arguments(device, training=training)
            with _CallRecorder(overload(self.operator)) as recorder:
                self.call(*arguments)
            yield recorder.arguments | self._made(variant, device, SMALL, training)

    def kernel_paths(self, device):
        """The example at its small sizes and, on a GPU, whatever reaches the other kernels."""
        if device == "cpu":
            return [self._path_at(SMALL)]
        return [*map(self._path_at, (SMALL, *self.sizes)), *self.paths]

    def _path_at(self, sizes):
        def call(*arguments):
            return tensors_in([self.call(*arguments), self.written(arguments)])

        make = functools.partial(self.arguments, sizes=sizes, training=True)
        return KernelPath(f"sizes {sizes}", call, [make])

    def _made(self, specs, device, sizes, training):
        inputs = [x for x in tree_leaves([self.inputs, specs]) if isinstance(x, Input)]
        names = dict.fromkeys(dim for spec in inputs for dim in spec.dims if isinstance(dim, str))
        size_of = {name: sizes[place] for place, name in enumerate(names)}
        # In-place operators refuse tensors that need a gradient.
        with_grad = training and not self.writes
        return tree_map_only(
            Input,
            lambda spec: spec.make(size_of, device).requires_grad_(with_grad & spec.differentiable),
            specs,
        )


class _CallRecorder(TorchFunctionMode):
    """Notes the arguments of a call to `operator`, which does not run."""

    def __init__(self, operator):
        super().__init__()
        self.operator = operator

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is not self.operator.overloadpacket:
            return function(*args, **kwargs or {})
        names = [parameter.name for parameter in self.operator._schema.arguments]
        self.arguments = dict(zip(names, args, strict=False)) | (kwargs or {})
        return None


def example(operator, *inputs, **details):
    """Make a function an example of `operator`, with an `Input` or a list for each parameter.

    writes: the function's parameters that the operator writes to.
    variants: other values, or `Input`s, for arguments as the schema names them. Each variant also
        goes through opcheck and the refusals.
    sizes: more sizes for the named dims, one for each CUDA strategy that `SMALL` does not reach.
    paths: a `KernelPath` for each strategy that takes more than sizes to reach, such as a layout.
    """
    return lambda call: Example(operator, call, inputs, **details)


@functools.cache
def examples_by_family():
    families = {}
    for file in sorted(Path(__file__).parent.glob("catalog_*.py")):
        members = vars(importlib.import_module(f"{__package__}.{file.stem}")).values()
        examples = tuple(member for member in members if isinstance(member, Example))
        families[file.stem.removeprefix("catalog_")] = examples
    return families


def all_examples():
    return tuple(example for family in examples_by_family().values() for example in family)


def for_each(examples):
    """Runs a test on each of `examples`."""
    return pytest.mark.parametrize("example", list(examples), ids=str)
