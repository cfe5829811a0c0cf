"""Offsets that do not fit in 32 bits."""

import pytest
import torch
from support.memory import require_memory
from support.word2vec import Step, assert_stepped, stepped

pytestmark = [pytest.mark.cuda, pytest.mark.large]

WIDTH = 1024


def test_rows_past_2_to_the_31_elements():
    require_memory("cuda", 30)
    step = Step(width=WIDTH)
    for name, ids in [("w_in", "inputs"), ("w_out", "targets")]:
        arguments = step.arguments("cuda")
        expected = stepped(arguments)
        table = torch.empty(2**21 + len(arguments[name]), WIDTH, device="cuda")
        arguments[name] = table[2**21 :].copy_(arguments[name])
        loss = step.run(arguments | {name: table, ids: arguments[ids] + 2**21})
        assert_stepped(arguments, loss, expected)
