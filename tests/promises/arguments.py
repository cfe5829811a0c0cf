"""Spoiling one tensor at a time in an operator's arguments, which are keyed as in its schema."""

import contextlib
import re

import pytest
import torch
from support.compare import assert_same_results
from support.kernel_paths import tensors_in
from torch.utils._pytree import tree_map


def named_tensors(arguments):
    """Each tensor under the name that a message gives it, such as "weight" or "xs[1]"."""
    named = {}
    for name, value in arguments.items():
        if isinstance(value, list):
            named |= {f"{name}[{place}]": item for place, item in enumerate(value)}
        else:
            named[name] = value
    return {name: value for name, value in named.items() if torch.is_tensor(value)}


def replaced(arguments, old, new):
    return tree_map(lambda value: new if value is old else value, arguments)


@contextlib.contextmanager
def refused_unwritten(example, arguments, *words):
    """The message starts with the operator and has each of `words`, and no argument changes."""
    tensors = [tensor.detach() for tensor in tensors_in(arguments)]
    before = [tensor.clone() for tensor in tensors]
    lookaheads = "".join(rf"(?=.*(?<!\w){re.escape(word)}(?!\w))" for word in words)
    with pytest.raises(RuntimeError, match=rf"^gpuops::{example.operator}: {lookaheads}"):
        yield
    assert_same_results(tensors, before)
