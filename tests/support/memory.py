"""Making unwritten memory visible, and measuring what a call allocates."""

import contextlib
import os

import pytest
import torch

from support.compare import bits


@contextlib.contextmanager
def poisoned_memory(device, nbytes):
    """Make new tensors start out as NaN, rather than as zeros or an earlier, right answer.

    In deterministic mode `empty` fills what it returns. For code that goes to the allocator
    directly, a block of `nbytes` is also filled and freed, to be handed out next.
    """
    torch.full([nbytes], 0xFF, dtype=torch.uint8, device=device)
    mode = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("warn")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)


def fill_with_any_bits_(tensor):
    """Fill a contiguous tensor with random bytes, then plant -0.0 and NaNs with a payload."""
    flat = tensor.view(-1)
    flat.view(torch.uint8).random_(256)
    flat[::5] = -0.0
    flat[1::7] = torch.inf
    bits(flat)[1::7] += 1
    return tensor


def peak_cuda_bytes(call):
    """The most memory that `call` asks for at one time, its result included."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_stats()["requested_bytes.all.current"]
    call()
    return torch.cuda.memory_stats()["requested_bytes.all.peak"] - before


def require_memory(device, gigabytes):
    """Skip the test on a device with less memory than this."""
    if device == "cuda":
        torch.cuda.empty_cache()
        total = torch.cuda.mem_get_info()[1]
    else:
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if total < gigabytes * 1e9:
        pytest.skip(f"needs {gigabytes} GB of {device} memory")
