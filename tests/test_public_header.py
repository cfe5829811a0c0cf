"""include/gpuops/gpuops.h declares each public operator as its schema has it."""

import re
from pathlib import Path

import torch

import torch_ops  # noqa: F401  (registers the operators)

HEADER = Path(__file__).parents[1] / "include/gpuops/gpuops.h"
CPP_LITERALS = {"None": "std::nullopt", "True": "true", "False": "false"}


def declared_functions():
    """Each declaration as its name and its parameters, such as `keepdim=false`."""
    code = re.sub(r"//.*", "", HEADER.read_text()).partition("namespace gpuops::ops")[2]
    return {
        (name, *(without_type(parameter) for parameter in parameters.split(",")))
        for name, parameters in re.findall(r"(\w+)\(([^()]*)\);", code)
    }


def without_type(parameter):
    declaration, equals, default = parameter.partition("=")
    return declaration.split()[-1] + equals + default.strip()


def public_operators():
    """Each schema in the form that `declared_functions` gives."""
    return {
        (schema.name.removeprefix("gpuops::"), *map(as_cpp_parameter, schema.arguments))
        for schema in torch._C._jit_get_all_schemas()
        if re.match(r"gpuops::[^_]", schema.name)
    }


def as_cpp_parameter(argument):
    if not argument.has_default_value():
        return argument.name
    default = argument.default_value
    if isinstance(default, list):  # `int[1] dim=-1`
        (default,) = default
    literal = repr(default).replace("'", '"')
    return f"{argument.name}={CPP_LITERALS.get(literal, literal)}"


def test_the_header_has_the_schemas_names_and_defaults():
    operators = public_operators()
    assert ("max", "self", "dim", "keepdim=false") in operators
    assert declared_functions() == operators
