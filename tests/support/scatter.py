"""Indices for the scatters, and their float64 reference."""

import torch

import torch_ops
from support.compare import assert_rounded_once, summation_slack

REDUCES = ("sum", "mean", "amax", "amin")


def uniform(size, count, device):
    return torch.randint(size, [count]).to(device)


def skewed(size, count, device):
    """Slot r of a shuffled order has about 1 / r of the indices."""
    ranks = (size ** torch.rand(count, dtype=torch.float64)).long() - 1
    return torch.randperm(size)[ranks].to(device)


def ascending(size, count, device):
    return skewed(size, count, device).sort().values


def nearly_ascending(size, count, device):
    return ascending(size, count, device).roll(count // 3)


def hub(size, count, device):
    return torch.where(torch.rand(count) < 0.9, size // 2, torch.randint(size, [count])).to(device)


DRAWS = (uniform, skewed, ascending, nearly_ascending, hub)


def reference_scatter(src, index, size, reduce="sum", dim=0):
    """PyTorch's, from a start that cannot tie with a value and so take a part of its gradient."""
    rows = src.movedim(dim, 0)
    spread = index.long().view(-1, *[1] * (rows.dim() - 1)).expand_as(rows)
    start = rows.new_full([size, *rows.shape[1:]], torch.nan if src.is_floating_point() else 0)
    if reduce in ("sum", "mean"):
        start = torch.zeros_like(start)
    out = start.scatter_reduce(0, spread, rows, reduce, include_self=False)
    is_hit = counts_of(index, size).view(-1, *[1] * (rows.dim() - 1)) > 0
    return out.where(is_hit, out.new_zeros([])).movedim(0, dim)


def counts_of(index, size):
    return torch.bincount(index, minlength=size)


def messages_of(x, source, weight=None):
    messages = x[source]
    if weight is None:
        return messages
    return messages * weight.view(*weight.shape, *[1] * (x.dim() - weight.dim()))


def reference_propagate(x, source, target, size, reduce="sum", weight=None):
    return reference_scatter(messages_of(x, source, weight), target, size, reduce)


def reference_softmax(src, index, size, dim=0):
    largest = reference_scatter(src.detach(), index, size, "amax", dim).index_select(dim, index)
    powers = (src - largest).exp()
    return powers / reference_scatter(powers, index, size, "sum", dim).index_select(dim, index)


def assert_reduces(actual, exact_messages, index, reduce="sum", dim=0):
    """`actual` is the reduction of the float64 messages, summed as a tree and rounded once."""
    __tracebackhide__ = True
    size = actual.shape[dim]
    exact = reference_scatter(exact_messages, index, size, reduce, dim)
    magnitude = reference_scatter(
        exact_messages.abs(), index, size, reduce.replace("min", "max"), dim
    )
    longest = torch.tensor(max(len(index), 1))
    assert_rounded_once(actual, exact, summation_slack(magnitude, longest, actual.dtype))


def check_scatter(src, index, size, reduce="sum", dim=0):
    __tracebackhide__ = True
    out = torch_ops.scatter(src, index, size, reduce, dim=dim)
    assert (out.dtype, out.shape[dim], out.is_contiguous()) == (src.dtype, size, True)
    if src.is_floating_point():
        assert_reduces(out, src.double(), index, reduce, dim)
    else:
        exact = reference_scatter(src.long(), index, size, reduce, dim)
        assert torch.equal(out, exact.to(src.dtype))


def check_propagate(x, source, target, size, reduce="sum", weight=None):
    """The result, and the gradients of a sum."""
    __tracebackhide__ = True
    leaves = [each.detach().requires_grad_() for each in (x, weight) if each is not None]
    out = torch_ops.propagate(leaves[0], source, target, size, reduce, weight=(*leaves, None)[1])
    wide = None if weight is None else weight.double()
    assert_reduces(out, messages_of(x.double(), source, wide), target, reduce)
    if reduce != "sum":
        return
    grad = torch.randn_like(out)
    grads = torch.autograd.grad(out, leaves, grad)
    assert_reduces(grads[0], messages_of(grad.double(), target, wide), source)
    if weight is not None:
        terms = (x.double()[source] * grad.double()[target]).unsqueeze(-1).flatten(weight.dim())
        length = torch.tensor(max(terms.shape[-1], 1))
        slack = summation_slack(terms.abs().sum(-1), length, x.dtype)
        assert_rounded_once(grads[1], terms.sum(-1), slack)
