"""In-place calls that reach their target through views, and their comparison with eager."""

import torch
from support.compare import assert_same_bits
from torch.utils._pytree import tree_leaves

ops = torch.ops.gpuops


def assert_writes_like_eager(function, compiled, make_arguments):
    """Each call of `make_arguments` returns equal buffers, and the arguments cut from them."""
    results = []
    for call in (function, compiled):
        torch.manual_seed(1)
        buffers, arguments = make_arguments()
        results.append(tree_leaves((call(*arguments) or (), buffers)))
    for pair in zip(*results, strict=True):
        assert_same_bits(*pair)


def rows_of_a_slice(stack, grad, ids):
    ops.embedding_accumulate_(stack[1][1:], grad, ids)


def leading_slices(stack, grad, ids):
    ops.sort_(stack[1:], 1)


def detached(stack, grad, ids):
    ops.embedding_accumulate_(stack[2].detach(), grad, ids)


def two_views_of_one_base(stack, grad, ids):
    ops.sort_by_key_(stack[2].t(), stack[0].t())


def reading_another_slice(stack, grad, ids):
    ops.multi_axpy_([stack[2], stack[0]], [stack[1], stack[1]], grad[0, 0])


def reading_a_clone_of_the_target(stack, grad, ids):
    ops.embedding_accumulate_(stack[2], stack[2, :2].clone(), ids)
    ops.reduce_accumulate_(stack[0, 0], stack.clone()[0])


def writing_to_a_clone(stack, grad, ids):
    table = stack[2].clone()
    ops.embedding_accumulate_(table, grad, ids)
    return (ops.sum(table, 1),)


def keeping_the_old_values(stack, grad, ids):
    old = stack.clone()
    ops.embedding_accumulate_(stack[2], grad, ids)
    return (ops.broadcast(stack, old, "sub"),)


WAYS_TO_VIEW = [
    rows_of_a_slice,
    leading_slices,
    detached,
    two_views_of_one_base,
    reading_another_slice,
    reading_a_clone_of_the_target,
    writing_to_a_clone,
    keeping_the_old_values,
]


def stack_and_batch(device, rows, width, start):
    buffer = torch.randn(2, 3, rows, width, device=device)
    ids = torch.tensor([1, 0], device=device)
    return buffer, (buffer[start], torch.randn(2, width, device=device), ids)
