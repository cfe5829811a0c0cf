"""Gradients and torch.func for multi_dot and multi_mm, and what the in-place operators refuse."""

import pytest
import torch
from support.aggregates import AXPY, DOT, MM, REFERENCES, Batch, Item, Step, items_of, ops
from support.layouts import strided, transposed
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vmap
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("error:.*batching rule")

differentiable = pytest.mark.parametrize("op", [DOT, MM])
SHAPES = {DOT: [(3,), (), (0,), (2, 2)], MM: [(2, 3, 1), (2, 0, 2), (0, 1, 2), (2, 2, 2)]}


def operands(op, device, dtype=torch.float64):
    *plain, last = SHAPES[op]
    batch = Batch(op, [*items_of(plain, dtype), Item(last, dtype, transposed, strided)], device)
    return tuple(x.detach() for x in batch.firsts + batch.seconds)


def ours(op):
    def call(*xs):
        results = getattr(ops, op)(xs[: len(xs) // 2], xs[len(xs) // 2 :])
        return (results,) if op == DOT else tuple(results)

    return call


def pytorchs(op):
    def call(*xs):
        results = tuple(map(REFERENCES[op], xs[: len(xs) // 2], xs[len(xs) // 2 :]))
        return (torch.stack(results),) if op == DOT else results

    return call


def loss_of(call):
    return lambda *xs: sum(result.sin().sum() for result in call(*xs))


@differentiable
def test_gradcheck(device, op):
    xs = [x.requires_grad_() for x in operands(op, device)]
    assert gradcheck(ours(op), xs, check_forward_ad=True)
    assert gradgradcheck(ours(op), xs, check_fwd_over_rev=True, fast_mode=True)


@differentiable
def test_only_some_operands_need_a_gradient(device, op):
    xs = operands(op, device)

    def derivatives(call, place):
        def of_one(x):
            return loss_of(call(op))(*xs[:place], x, *xs[place + 1 :])

        x = xs[place].contiguous()
        leaf = x.detach().requires_grad_()
        return torch.autograd.grad(of_one(leaf), leaf), jvp(of_one, (x,), (x.cos(),))

    for place in (0, 3, 4):
        assert_close(derivatives(ours, place), derivatives(pytorchs, place))


@differentiable
def test_one_tensor_in_several_places(device, op):
    x = torch.randn(2, 2, dtype=torch.float64, device=device, requires_grad=True)
    assert gradcheck(lambda x: ours(op)(x, x, x, x.T), x, check_forward_ad=True)


@differentiable
def test_half_gradients(device, op):
    xs = [x.round().requires_grad_() for x in operands(op, device, torch.bfloat16)]
    gradients = [
        torch.autograd.grad(sum(result.sum() for result in call(op)(*xs)), xs)
        for call in (ours, pytorchs)
    ]
    assert_close(*gradients, rtol=0, atol=0)


def test_a_product_may_be_changed_in_place(device):
    xs = [x.requires_grad_() for x in operands(MM, device)]
    gradients = []
    for call in (ours, pytorchs):
        first, *_, last = call(MM)(*xs)
        gradients.append(torch.autograd.grad(last.square().sum() + first.mul_(3).sum(), xs[::4]))
    assert_close(*gradients)


@differentiable
def test_a_changed_operand_is_noticed(device, op):
    xs = operands(op, device)
    loss = loss_of(ours(op))(xs[0].requires_grad_(), *xs[1:])
    xs[4].add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@differentiable
def test_func_derivatives(device, op):
    xs = tuple(x.contiguous() for x in operands(op, device))
    for transform in (grad, jacrev, jacfwd, hessian):
        both = (transform(loss_of(call(op)), argnums=(0, 4, 7))(*xs) for call in (ours, pytorchs))
        assert_close(*both, msg=lambda text, name=transform.__name__: f"{name}: {text}")


@differentiable
def test_vmap(device, op):
    xs = operands(op, device)
    for dims in [(0,) * 8, (0,) * 4 + (None,) * 4, (None, None, None, -1, 0, None, None, 1)]:
        batched = [
            x if dim is None else torch.stack([x, x + 1, 2 * x], dim)
            for x, dim in zip(xs, dims, strict=True)
        ]
        for wrap in (lambda call: call, lambda call: grad(loss_of(call), argnums=(0, 7))):
            both = (vmap(wrap(call(op)), dims)(*batched) for call in (ours, pytorchs))
            assert_close(*both, msg=lambda text, dims=dims: f"in_dims {dims}: {text}")


def in_place_calls(device):
    """Each call, its floating-point arguments, and those of them that it writes."""
    batch = Batch(AXPY, items_of([(3,), (2,)]), device)
    yield (
        lambda y0, y1, x0, x1, alpha: ops.multi_axpy_([y0, y1], [x0, x1], alpha),
        [*batch.firsts, *batch.seconds, batch.alpha],
        batch.firsts,
    )
    step = Step().arguments(device)
    names = ("w_in", "w_out", "labels", "lr")
    yield (
        lambda *xs: ops.word2vec_step_(**step | dict(zip(names, xs, strict=True))),
        [step[name] for name in names],
        [step["w_in"], step["w_out"]],
    )


def test_in_place_operators_bump_versions(device):
    for call, tensors, written in in_place_calls(device):
        before = [x._version for x in tensors]
        call(*tensors)
        bumped = [x._version > version for x, version in zip(tensors, before, strict=True)]
        assert bumped == [place < len(written) for place in range(len(tensors))]


def test_in_place_operators_refuse_gradients(device):
    for call, tensors, _ in in_place_calls(device):
        for place, tensor in enumerate(tensors):
            others = tensors[:place], tensors[place + 1 :]
            leaf = tensor.detach().requires_grad_()
            with pytest.raises(RuntimeError, match="requires a gradient"):
                call(*others[0], leaf, *others[1])
            with torch.no_grad():
                call(*others[0], leaf, *others[1])
            with forward_ad.dual_level():
                dual = forward_ad.make_dual(tensor, torch.ones_like(tensor))
                with pytest.raises(RuntimeError, match="tangent"):
                    call(*others[0], dual, *others[1])
