"""PyTorch's own check of each operator's schema, autograd, Meta kernel and traced form."""

import torch
from support.catalog import all_examples, for_each
from support.layouts import transposed
from support.schemas import overload
from torch.utils._pytree import tree_map_only


def transposed_leaf(tensor):
    """A Meta kernel's strides are most easily wrong for an input that is not contiguous."""
    return transposed(tensor.detach()).requires_grad_(tensor.requires_grad)


@for_each(all_examples())
def test_opcheck(device, example):
    for arguments in example.operator_calls(device, training=True):
        arguments = tree_map_only(torch.Tensor, transposed_leaf, arguments)
        outcomes = torch.library.opcheck(overload(example.operator), (), arguments)
        assert set(outcomes.values()) == {"SUCCESS"}
