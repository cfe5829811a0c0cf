"""Values at which a derivative formula goes wrong, and each way to ask autograd for one."""

import math

import torch
from hypothesis import strategies as st
from torch.autograd import forward_ad

# Sums of two are exact in float32, so a float64 reference sees the same ties.
HUGE = [1e8, -1e8, 2.0**100, -(2.0**100)]
ORDINARY = [0.0, 1.0, -2.0, 3.0]
INFINITE = [math.inf, -math.inf]


def tensors_of(shape, values):
    """A strategy for float64 tensors. Few values make many ties."""
    count = math.prod(shape)
    lists = st.lists(st.sampled_from(values), min_size=count, max_size=count)
    return lists.map(lambda each: torch.tensor(each, dtype=torch.float64).view(shape))


def lazily_negated(tensor):
    """A view with `tensor`'s values and history, whose memory holds their negations."""
    return torch._neg_view(-tensor)


def limit_of_softmax(terms, dim):
    """In float64, with infinite terms taken as very large ones."""
    return terms.detach().double().clamp(-1e300, 1e300).softmax(dim)


def jacobians(function, x):
    """By name, the Jacobian of `function` at `x` as each mode of autograd finds it."""

    def by_dual_tensors(tangent):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(function(forward_ad.make_dual(x, tangent))).tangent

    def of_a_batch(x):
        return torch.vmap(function)(x[None])[0]

    directions = torch.eye(x.numel(), dtype=x.dtype, device=x.device).view(-1, *x.shape)
    columns = torch.stack([by_dual_tensors(each) for each in directions], -1)
    return {
        "backward": torch.autograd.functional.jacobian(function, x),
        "forward": columns.unflatten(-1, x.shape),
        "vmap of backward": torch.func.jacrev(function)(x),
        "backward of vmap": torch.autograd.functional.jacobian(of_a_batch, x),
        "vmap of forward": torch.func.jacfwd(function)(x),
    }


def assert_jacobian(function, x, expected):
    __tracebackhide__ = True
    for mode, actual in jacobians(function, x).items():
        torch.testing.assert_close(
            actual,
            expected.to(actual),
            equal_nan=True,
            msg=lambda text, mode=mode: f"{mode}: {text}",
        )
