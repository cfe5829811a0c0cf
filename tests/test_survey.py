"""The survey draws the same calls for a seed, covers its ground, and notices a wrong result."""

import dataclasses

import pytest
import torch

from benchmarks.checks import WrongResultError
from benchmarks.families.survey.calls import KINDS
from benchmarks.families.survey.dice import Dice
from benchmarks.families.survey.operands import Values
from benchmarks.families.survey.suites import draw_calls, suites_for, trial_of


class SmallDice(Dice):
    def elements(self):
        return self.size(50, 3000)

    def size(self, least, most):
        return super().size(min(least, 300), min(most, 300))


def test_a_seed_decides_the_cases():
    first, again, other = ([list(s.cases) for s in suites_for(seed)] for seed in (5, 5, 6))
    assert first == again != other
    assert min(map(len, first)) > 50


def test_it_has_every_layout_and_dtype():
    tensors = [x for call in draw_calls(0) for x in call.operands if isinstance(x, Values)]
    assert len({x.dtype for x in tensors}) == 8
    assert len({(bool(x.order), bool(x.gap), x.step) for x in tensors}) == 4
    assert Values((2, 3, 4), torch.int16, (2, 0, 1), gap=1).make("cpu").stride() == (4, 1, 8)


@pytest.mark.parametrize("draw", KINDS, ids=lambda draw: draw.__name__)
def test_both_sides_compute_the_same_and_the_plan_is_named(device, draw):
    dice = SmallDice(0)
    for _ in range(4):
        call = draw(dice)
        assert "/" in trial_of(call, torch.device(device)).check(), call

    def wrong(*operands):
        results = call.ours(*operands)
        return (results if torch.is_tensor(results) else results[0]) * 2 + 1

    with pytest.raises(WrongResultError):
        trial_of(dataclasses.replace(call, ours=wrong), torch.device(device)).check()
