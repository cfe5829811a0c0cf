"""A bad call names the operator, the argument, what came and what would do, and writes nothing."""

import pytest
import torch
from support.broadcast import FOLDS, OPS, REDUCERS, Case, check, ops
from support.compare import assert_same_bits

CALLS = {
    "broadcast": {},
    "broadcast_accumulate_": {"out": (3, 4)},
    "broadcast_reduce": {"reduce": "sum", "dim": [1]},
    "broadcast_reduce_accumulate_": {"out": (3, 1), "reduce": "sum"},
}
REDUCING = [name for name in CALLS if "reduce" in name]
IN_PLACE = [name for name in CALLS if name.endswith("_")]


def assert_refused(name, device, message, error=RuntimeError, **changes):
    """A tuple stands for ones of that shape."""
    __tracebackhide__ = True
    given = {"lhs": (3, 4), "rhs": (4,), "op": "add"} | CALLS[name] | changes
    arguments = {
        key: torch.ones(value, device=device) if isinstance(value, tuple) else value
        for key, value in given.items()
    }
    before = arguments["out"].clone() if "out" in arguments else None
    with pytest.raises(error, match=f"gpuops::{name}: .*{message}"):
        getattr(ops, name)(**arguments)
    if before is not None:
        assert_same_bits(arguments["out"], before)


@pytest.mark.parametrize("name", CALLS)
def test_bad_operands(device, name):
    assert_refused(name, device, r"lhs.*\[3, 4\].*rhs.*\[2, 4\].*dim 0", rhs=(2, 4))
    assert_refused(name, device, f"op must be one of {', '.join(OPS)}.*pow", op="pow")
    for dtype in (torch.bool, torch.int8, torch.complex64):
        rhs = torch.ones(4, dtype=dtype, device=device)
        assert_refused(name, device, "rhs must be float16.*int64, but is", rhs=rhs)


@pytest.mark.parametrize("name", REDUCING)
def test_bad_reduction(device, name):
    known = ", ".join(FOLDS if name in IN_PLACE else REDUCERS)
    assert_refused(name, device, f"reduce must be one of {known}, but.*prod", reduce="prod")
    assert_refused(name, device, r"\[3, 4\].*weight.*\[5\].*dim 1", weight=(5,))
    integers = torch.ones(3, 4, dtype=torch.int64, device=device)
    assert_refused(name, device, "floating-point.*int64", lhs=integers, rhs=integers)
    assert_refused(name, device, "amax.*empty", lhs=(3, 0), rhs=(1,), reduce="amax")


def test_bad_dims(device):
    name = "broadcast_reduce"
    for dim in (2, -3):
        assert_refused(name, device, f"dim must be from -2 to 1.*{dim}", IndexError, dim=[dim])
    assert_refused(name, device, "dim.*repeats 1", dim=[1, -1])
    for dim in ([], [0, 1]):
        assert_refused(name, device, "argmax takes one dim", reduce="argmax", dim=dim)
    assert_refused(name, device, "argmin.*empty", lhs=(3, 0), rhs=(1,), reduce="argmin")


def test_indices_do_not_accumulate(device):
    assert_refused("broadcast_reduce_accumulate_", device, "reduce must.*argmax", reduce="argmax")


@pytest.mark.parametrize("name", IN_PLACE)
def test_bad_out(device, name):
    assert_refused(name, device, r"out must have a shape.*\[3, 4\].*\[2, 4\]", out=(2, 4))
    half = torch.ones(3, 4, dtype=torch.float16, device=device)
    assert_refused(name, device, "out must have the dtype.*float32.*float16", out=half)
    out = torch.ones(3, 4, device=device)
    assert_refused(name, device, "out.*overlap", out=out[:1].expand(3, 4))
    assert_refused(name, device, "overlap", out=out, rhs=out[0])


def test_a_reduction_may_not_write_an_operand(device):
    out = torch.ones(3, 1, device=device)
    for operand in ("rhs", "weight"):
        assert_refused("broadcast_reduce_accumulate_", device, "overlap", out=out, **{operand: out})


def test_bad_backward(device):
    x = torch.ones(3, 4, device=device)
    with pytest.raises(RuntimeError, match=r"grad must have shape \[3, 1\].*\[3, 4\]"):
        ops._broadcast_backward(x, x, x, None, None, "mul", "sum", [1], [True, True, False])
    with pytest.raises(RuntimeError, match="output_mask asks for the gradient of weight"):
        ops._broadcast_backward(x, x, x, None, None, "mul", "none", [], [True, True, True])


@pytest.mark.cuda
def test_the_limit_on_dims_that_do_not_merge():
    most = Case((2, 1) * 6, (1, 2) * 6)
    check(most, most.operands("cuda"))
    too_many = Case((1, *most.lhs), (2, *most.rhs))
    with pytest.raises(RuntimeError, match="more than 12 dims"):
        too_many.run(*too_many.operands("cuda"))
