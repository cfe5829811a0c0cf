"""Strided, expanded and misaligned tensors."""

import pytest
import torch
from support.bags import POOL, bags_of, check, every_call, make_arguments
from support.embedding import cloned, small_integers, uniform
from support.layouts import LAYOUTS, WRITABLE_LAYOUTS, misaligned


@every_call
@pytest.mark.parametrize("form", ["offsets", "2-d"])
def test_any_layout_of_any_argument(device, op, mode, form):
    bags = bags_of([3, 0, 140, 7], 11, device)
    if form == "2-d":
        bags = {"indices": uniform(11, 35, device).view(7, 5)}
    arguments = make_arguments(op, bags, 11, 8, torch.float16, mode, values=small_integers)
    for name, value in arguments.items():
        if not torch.is_tensor(value):
            continue
        # Expanding these would move a bag's winners out of it.
        decides_winners = "max_positions" in arguments and name in ("max_positions", "offsets")
        for layout in WRITABLE_LAYOUTS if name == "table" or decides_winners else LAYOUTS:
            check(op, cloned(arguments) | {name: layout(value)})


@pytest.mark.sanitize
@every_call
def test_vectors_follow_the_least_aligned_argument(device, op, mode):
    arguments = make_arguments(op, bags_of([3, 0, 130], 11, device), 11, 16, torch.bfloat16, mode)
    for name in sorted({"weight", "table", "grad", "max_positions"}.intersection(arguments)):
        for elements in (2, 4):
            check(op, cloned(arguments) | {name: misaligned(arguments[name], elements)})


def test_result_is_contiguous(device):
    weight = torch.randn(6, 11, device=device).T
    ids = uniform(11, 35, device).view(5, 7).T
    assert check(POOL, {"weight": weight, "indices": ids}).is_contiguous()
