"""PyTorch's own samples and error inputs give what they give without the switch."""

import functools
import warnings

import pytest
import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map_only

import torch_ops

ACCUMULATING = [
    "index_add",
    *(f"index_reduce.{name}" for name in ("prod", "mean", "amax", "amin")),
    "scatter_add",
    *(f"scatter_reduce.{name}" for name in ("sum", "prod", "mean", "amax", "amin")),
    "scatter",
    "index_put",
    "put",
]
# Their backwards accumulate.
SELECTING = [
    "__getitem__",
    "gather",
    "index_select",
    "take",
    "nn.functional.embedding",
    "nn.functional.embedding_bag",
]
ONLY_FOR_SPEED = ["sum", "mean", "amax", "amin", "sort", "topk"]
each_operator = pytest.mark.parametrize("name", ACCUMULATING + SELECTING + ONLY_FOR_SPEED)

pytestmark = [pytest.mark.xdist_group("overrides_opinfo"), pytest.mark.filterwarnings("ignore")]


@functools.cache
def info_of(name):
    from torch.testing._internal.common_methods_invocations import op_db  # Slow to import.

    (info,) = (each for each in op_db if each.full_name == name)
    return info


def copied(sample, dtype=None):
    def copy(tensor):
        wanted = dtype if dtype and tensor.is_floating_point() else tensor.dtype
        twin = torch.empty_strided(
            tensor.shape, tensor.stride(), dtype=wanted, device=tensor.device
        )
        if 0 in tensor.stride():
            twin = torch.empty_like(tensor, dtype=wanted)
        return twin.copy_(tensor.detach()).requires_grad_(tensor.requires_grad)

    return tree_map_only(torch.Tensor, copy, ((sample.input, *sample.args), sample.kwargs))


def outcome(function, sample, dtype=None):
    """The results and the gradients, or the error."""
    args, kwargs = copied(sample, dtype)
    try:
        results = tree_leaves(function(*args, **kwargs))
        leaves = [x for x in tree_leaves([args, kwargs]) if torch.is_tensor(x) and x.requires_grad]
        if results[0].requires_grad:
            weights = torch.arange(results[0].numel()).view(results[0].shape) % 5 + 1
            results += torch.autograd.grad(
                results[0], leaves, weights.to(results[0]), allow_unused=True
            )
    except (RuntimeError, IndexError, ValueError, TypeError) as error:
        return type(error), str(error)
    return [x.to_dense() if x is not None and x.is_sparse else x for x in results]


def assert_same_outcome(function, sample):
    expected = outcome(function, sample)
    with torch_ops.enable():
        actual = outcome(function, sample)
    if isinstance(expected, tuple):
        assert actual == expected
    else:
        assert_close(
            actual, expected, equal_nan=True, check_stride=True, msg=lambda m: f"{m}\n{sample}"
        )


def samples_of(name, device, dtype, **options):
    info = info_of(name)
    if dtype not in info.supported_dtypes(device):
        return
    for sample in info.sample_inputs(device, dtype, **options):
        # There PyTorch's counts are wrong. test_values.py has the right ones.
        is_wrong = (
            name.endswith("bag") and device == "cpu" and sample.kwargs.get("scale_grad_by_freq")
        )
        if not is_wrong:
            yield sample
            yield sample.noncontiguous()


@each_operator
def test_results_and_gradients(device, name):
    switch = torch_ops.enable()  # Only to count the calls.
    torch_ops.disable()
    for dtype in (torch.float32, torch.float64, torch.complex128, torch.int32):
        for sample in samples_of(name, device, dtype, requires_grad=dtype != torch.int32):
            assert_same_outcome(info_of(name).op, sample)
    # A `scatter` that reduces has no derivative, so only the next test reaches it.
    # Of the operators taken for speed, only `topk` has a sample that is large enough.
    is_taken = name not in [*ONLY_FOR_SPEED, "scatter"] or (name, device) == ("topk", "cuda")
    assert bool(switch.report().taken) == is_taken


@pytest.mark.parametrize("name", ACCUMULATING)
def test_in_place_and_out_forms(device, name):
    info = info_of(name)

    def into(shape):
        def call(x, *args, **kwargs):
            out = x.new_full(x.shape[::-1] if shape is None else shape, torch.nan)
            out = out.permute(tuple(reversed(range(out.dim()))))
            assert info.op(x, *args, **kwargs, out=out) is out
            return out

        return call

    for sample in samples_of(name, device, torch.float32):
        assert_same_outcome(info.inplace_variant, sample)
        for shape in (None, [0], [7]) if info.supports_out else ():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                assert_same_outcome(into(shape), sample)


@pytest.mark.parametrize("name", ACCUMULATING)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_types_against_float64(device, name, dtype):
    for sample in samples_of(name, device, dtype):
        exact = outcome(info_of(name).op, sample, torch.float64)
        with torch_ops.enable() as switch:
            actual = outcome(info_of(name).op, sample)
        if switch.report().taken:
            assert_close(actual, [x.to(dtype) for x in exact], equal_nan=True)


@each_operator
def test_error_inputs(device, name):
    info = info_of(name)
    if info.error_inputs_func is None:
        pytest.skip("PyTorch lists none")
    for error in info.error_inputs(device):
        sample = error.sample_input
        with torch_ops.enable(), pytest.raises(error.error_type, match=error.error_regex or None):
            info.op(sample.input, *sample.args, **sample.kwargs)
