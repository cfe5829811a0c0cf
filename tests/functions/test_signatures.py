"""Each public operator has a function with its schema's parameters, and an example that runs."""

import builtins
import doctest
import inspect
from unittest import mock

import pytest
import torch
from torch.utils._pytree import tree_leaves
from typing_extensions import get_overloads

import torch_ops
from torch_ops._interop.schemas import all_operators

PUBLIC = [each for each in all_operators() if not each.__name__.startswith("_")]
NAMES = sorted({each.overloadpacket.__name__ for each in PUBLIC})
each_operator = pytest.mark.parametrize(
    "operator", sorted(PUBLIC, key=str), ids=lambda operator: operator.__name__
)


def function_of(operator):
    return getattr(torch_ops, operator.overloadpacket.__name__)


def schema_parameters(operator):
    def default_of(argument):
        if not argument.has_default_value():
            return inspect.Parameter.empty
        default = argument.default_value
        return default[0] if argument.N == 1 and default else default

    return [(each.name, each.kwarg_only, default_of(each)) for each in operator._schema.arguments]


def function_parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [(each.name, each.kind is each.KEYWORD_ONLY, each.default) for each in parameters]


@each_operator
def test_parameters_are_the_schemas(operator):
    function = function_of(operator)
    if len(operator.overloadpacket.overloads()) == 1:
        assert function_parameters(function) == schema_parameters(operator)
    else:
        assert schema_parameters(operator) in map(function_parameters, get_overloads(function))


@each_operator
def test_every_argument_reaches_the_operator_and_results_have_its_names(operator):
    function, schema = function_of(operator), operator._schema
    given = {each.name: torch.zeros(1) for each in schema.arguments}
    given |= {each.name: [torch.zeros(1)] for each in schema.arguments if each.name == "ys"}
    results = tuple(torch.zeros(1) for _ in schema.returns)
    returned = results if len(results) > 1 else next(iter(results), None)
    with mock.patch.object(operator, "_op", return_value=returned) as call:
        result = function(**given)

    received = dict(zip(given, call.call_args.args, strict=False)) | call.call_args.kwargs
    assert {name: id(received[name]) for name in given} == {name: id(given[name]) for name in given}
    assert [id(each) for each in tree_leaves(result) if each is not None] == [*map(id, results)]
    if len(results) > 1:
        assert result._fields == tuple(each.name for each in schema.returns)


@pytest.mark.parametrize("name", NAMES)
def test_example_in_the_docstring(name):
    names = {"torch": torch, "torch_ops": torch_ops}
    (example,) = doctest.DocTestFinder().find(getattr(torch_ops, name), globs=names)
    assert f"torch_ops.{name}(" in example.docstring
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted > 0
    assert failed == 0


def test_star_import_gives_every_function_that_hides_no_builtin():
    assert not set(torch_ops.__all__) & set(dir(builtins))
    assert set(NAMES) - set(torch_ops.__all__) == {"max", "min", "sum"}


@pytest.mark.parametrize("function", [torch_ops.max, torch_ops.min])
def test_keepdim_without_a_dim_is_refused(function):
    with pytest.raises(RuntimeError, match="dim"):
        function(torch.ones(2), keepdim=True)
