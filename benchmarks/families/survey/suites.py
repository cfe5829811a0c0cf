"""The survey's two suites, of large calls and of small ones, and their targets."""

import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

import torch_ops
from benchmarks.checks import WrongResultError, first_true
from benchmarks.families.survey.calls import KINDS, Call
from benchmarks.families.survey.dice import Dice
from benchmarks.rotation import input_set_count, over
from benchmarks.suite import EAGER, OURS, Metric, Scope, Suite, Target, Trial

# The kernels are tuned on seeds 0 to 9, so the figures come from another.
REPORTED_SEED = 10
LARGE_BYTES = 8_000_000
# Calls that move less than the cache over this many sets stay in it, on both sides.
MAX_SETS = 24
MAX_TENSORS = 400
MAX_HELD_BYTES = 1 << 30


def draw_calls(seed: int) -> Iterator[Call]:
    for draw, count in KINDS.items():
        dice = Dice(f"{seed} {draw.__name__}")
        yield from (draw(dice) for _ in range(count))


def trial_of(call: Call, device: torch.device) -> Trial:
    torch.manual_seed(0)
    held = sum(operand.nbytes for operand in call.operands)
    most = min(MAX_SETS, MAX_TENSORS // len(call.operands), MAX_HELD_BYTES // held)
    count = max(min(input_set_count(call.floor_bytes, device), most), 2)
    sets = [[operand.make(device) for operand in call.operands] for _ in range(count)]

    def check() -> str:
        """Each family has its strict checks. This one would notice a call that skips its work."""
        wide = [x.to(torch.float64, copy=True) if x.is_floating_point() else x for x in sets[0]]
        _check_close(_first(call.eager(*wide)), _first(call.ours(*sets[0])), sets[0])
        plans = torch_ops.plans(call.ours, *sets[0])
        return ", ".join(dict.fromkeys(f"{plan.name}/{plan.strategy}" for plan in plans))

    contenders = {
        OURS: over(sets, lambda operands: call.ours(*operands)),
        EAGER: over(sets, lambda operands: call.eager(*operands)),
    }
    return Trial(contenders, check, call.floor_bytes)


def _first(results: Any) -> Tensor:
    return results if isinstance(results, Tensor) else results[0]


def _check_close(exact: Tensor, ours: Tensor, operands: list[Tensor]) -> None:
    is_right = ours == exact.to(ours.dtype)
    if ours.is_floating_point():
        eps = max(1e-5, *(torch.finfo(x.dtype).eps for x in operands if x.is_floating_point()))
        is_right |= (ours - exact).abs() <= eps * (exact.abs() + 10)
    if (position := first_true(~is_right)) is not None:
        found, expected = ours[position].item(), exact[position].item()
        raise WrongResultError(f"element {list(position)} is {found}, expected {expected}")


def suites_for(seed: int) -> tuple[Suite, ...]:
    calls = dict(enumerate(draw_calls(seed)))

    def suite(name: str, title: str, is_large: bool, target: Target) -> Suite:
        cases = {
            f"{number} {call}": functools.partial(trial_of, call)
            for number, call in calls.items()
            if (call.floor_bytes >= LARGE_BYTES) == is_large
        }
        title = f"The survey of seed {seed}, {title}"
        return Suite(f"survey-{name}", title, Metric.DEVICE_TIME, dict(cases), (target,))

    return (
        suite("large", "8 MB or more", True, Target(Scope.EVERY_CASE, (EAGER,), 0.9)),
        suite("small", "under 8 MB", False, Target(Scope.EVERY_CASE, (EAGER,), allowance=3.0)),
    )


SUITES = suites_for(REPORTED_SEED)
