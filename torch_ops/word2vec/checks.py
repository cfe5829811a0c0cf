"""Check an option, and return it as a plain value."""

import math
from numbers import Integral, Real

import torch

from torch_ops._library import can_use_gpu


def choose_device(device: torch.device | str | None) -> torch.device:
    chosen = torch.device(("cuda" if can_use_gpu() else "cpu") if device is None else device)
    if chosen.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be cpu or cuda, but got {chosen}")
    if chosen.type == "cuda" and not can_use_gpu():
        raise ValueError("device cuda needs a GPU and a CUDA build; see `python -m torch_ops`")
    return torch.empty(0, device=chosen).device  # With its index, should the current GPU change.


def integer(name: str, value: object, least: int, most: int = 2**63 - 2) -> int:
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, but got {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, but got {value}")
    if int(value) > most:
        raise ValueError(f"{name} must be at most {most}, but got {value}")
    return int(value)


def number(name: str, value: object, least: float = -math.inf) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, but got {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, but got {value}")
    if float(value) < least:
        raise ValueError(f"{name} must be at least {least}, but got {value}")
    return float(value)
