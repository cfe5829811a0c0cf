"""The memory bandwidth that turns the bytes a call must move into its floor."""

import torch

from benchmarks.measure import device_time_us

# TB/s of a streaming kernel. Fixed, so that floors compare between runs on the same card.
KNOWN_TB_PER_S = {"NVIDIA H100 80GB HBM3": 3.17}


def streaming_tb_per_s(device: torch.device) -> float:
    """This card's listed bandwidth, or else a measured one."""
    return KNOWN_TB_PER_S.get(torch.cuda.get_device_name(device)) or _measure_tb_per_s(device)


def _measure_tb_per_s(device: torch.device) -> float:
    lhs, rhs, out = (torch.rand(2**27, device=device) for _ in range(3))
    # Not `copy_`: captured, it becomes a memcpy node, which is slower than a kernel.
    time_us = device_time_us([lambda: torch.add(lhs, rhs, out=out)])
    return 3 * out.nbytes / time_us / 1e6
