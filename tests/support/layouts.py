"""Ways to lay a tensor out in memory. Gaps hold NaN (zero for integers), so stray reads show."""

import torch


def contiguous(tensor):
    return tensor.clone(memory_format=torch.contiguous_format)


def transposed(tensor):
    """The first dim is the fastest."""
    order = tuple(reversed(range(tensor.dim())))
    return contiguous(tensor.permute(order)).permute(order)


def strided(tensor):
    """Every other element of every dim."""
    buffer = _gaps(tensor, [2 * size for size in tensor.shape])
    return buffer[(slice(None, None, 2),) * tensor.dim()].copy_(tensor)


def trimmed(tensor, gap=1):
    """Each dim is cut from a longer one, so rows are dense but no two dims merge."""
    buffer = _gaps(tensor, [size + gap for size in tensor.shape])
    return buffer[tuple(slice(size) for size in tensor.shape)].copy_(tensor)


def misaligned(tensor, elements=1):
    """Contiguous, but `elements` past an aligned address."""
    buffer = _gaps(tensor, [tensor.numel() + 2 * elements])
    return buffer[elements:-elements].view(tensor.shape).copy_(tensor)


def expanded_first(tensor):
    """The first slice of the first dim, repeated with stride 0."""
    return contiguous(tensor[:1]).expand_as(tensor) if tensor.dim() else tensor


def expanded_last(tensor):
    """The first slice of the last dim, repeated with stride 0."""
    return contiguous(tensor[..., :1]).expand_as(tensor) if tensor.dim() else tensor


WRITABLE_LAYOUTS = (contiguous, transposed, strided, trimmed, misaligned)
LAYOUTS = (*WRITABLE_LAYOUTS, expanded_first, expanded_last)


def whole_storage(tensor):
    """All the memory behind `tensor`, gaps included, as a 1-d view."""
    return tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.element_size()], [1], 0)


def assert_gaps_untouched(tensor):
    """The NaN in a gap would survive an addition but not a store."""
    assert int((~whole_storage(tensor).isnan()).sum()) == tensor.numel(), "a gap was written"


def _gaps(like, shape):
    return like.new_full(shape, torch.nan if like.is_floating_point() else 0)
