"""Operators by name, and their schemas."""

import torch


def overload(operator):
    """The operator named as "sum" or "max.dim"."""
    name, _, variant = operator.partition(".")
    return getattr(getattr(torch.ops.gpuops, name), variant or "default")


def assert_schema_is(schema):
    __tracebackhide__ = True
    registered = overload(schema.partition("(")[0])._schema
    assert str(registered) == str(torch._C.parse_schema(f"gpuops::{schema}"))
