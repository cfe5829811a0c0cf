"""What an in-place operator owes to autograd."""

import pytest
import torch
from promises.arguments import named_tensors, refused_unwritten, replaced
from support.catalog import all_examples, for_each
from support.compare import assert_same_results
from support.kernel_paths import tensors_in
from support.schemas import overload
from torch.autograd import forward_ad
from torch.utils._pytree import tree_map_only

pytestmark = [
    pytest.mark.torch_internals,
    for_each(example for example in all_examples() if example.writes),
]


def copy_of(arguments):
    return tree_map_only(torch.Tensor, torch.clone, arguments)


def after_call(example, arguments):
    overload(example.operator)(**arguments)
    return tensors_in(arguments)


def each_float_argument(example, device):
    for arguments in example.operator_calls(device):
        for name, tensor in named_tensors(arguments).items():
            if tensor.is_floating_point():
                yield arguments, name, tensor


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_bumps_the_versions_of_just_what_it_writes(device, example, mode):
    operator = overload(example.operator)
    written = [parameter.name for parameter in operator._schema.arguments if parameter.is_write]
    for arguments in example.operator_calls(device):
        tensors = named_tensors(arguments)
        versions = {name: tensor._version for name, tensor in tensors.items()}
        with mode():
            operator(**arguments)
        bumped = {name for name, tensor in tensors.items() if tensor._version > versions[name]}
        assert bumped == named_tensors({name: arguments[name] for name in written}).keys()


def test_takes_inference_tensors(device, example):
    for arguments in example.operator_calls(device):
        with torch.inference_mode():
            actual = after_call(example, copy_of(arguments))
        assert_same_results(actual, after_call(example, arguments))


def test_refuses_to_drop_a_gradient_unless_grad_mode_is_off(device, example):
    for arguments, name, tensor in each_float_argument(example, device):
        with_leaf = replaced(arguments, tensor, tensor.detach().requires_grad_())
        with refused_unwritten(example, arguments, f"{name} requires a gradient"):
            after_call(example, with_leaf)
        expected = after_call(example, copy_of(arguments))
        with torch.no_grad():
            assert_same_results(after_call(example, with_leaf), expected)


def test_refuses_to_drop_a_tangent(device, example):
    for arguments, name, tensor in each_float_argument(example, device):
        with forward_ad.dual_level():
            dual = forward_ad.make_dual(tensor, torch.ones_like(tensor))
            with refused_unwritten(example, arguments, name, "tangent"):
                after_call(example, replaced(arguments, tensor, dual))
