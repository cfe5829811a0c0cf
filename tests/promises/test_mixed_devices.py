"""A tensor on another device than the rest is named and refused, and nothing is written."""

import pytest
from promises.arguments import named_tensors, refused_unwritten, replaced
from support.catalog import all_examples, for_each
from support.schemas import overload
from torch.utils._pytree import tree_leaves


@pytest.mark.parametrize(
    ("home", "away"),
    [
        ("cpu", "meta"),
        pytest.param("cuda", "cpu", marks=pytest.mark.cuda),
        pytest.param("cpu", "cuda", marks=pytest.mark.cuda),
    ],
)
@for_each(example for example in all_examples() if len(tree_leaves(example.inputs)) > 1)
def test_each_argument_in_turn(example, home, away):
    for arguments in example.operator_calls(home):
        for name, tensor in named_tensors(arguments).items():
            mixed = replaced(arguments, tensor, tensor.to(away))
            with refused_unwritten(example, arguments, name, home, away):
                overload(example.operator)(**mixed)
