"""Runs the recipes in docs/broadcast.md as they are written."""

import re
from pathlib import Path

import torch
from torch.testing import assert_close

PAGE = Path(__file__).parents[2] / "docs" / "broadcast.md"


def run_recipe(heading, **inputs):
    section = PAGE.read_text(encoding="utf-8").split(f"### {heading}\n")[1]
    names = {"torch": torch, **inputs}
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], names)
    return names


def normal(device, *shapes):
    return [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]


def test_distances(device):
    x, y = normal(device, (5, 7), (6, 7))
    names = run_recipe("Distances", x=x, y=y)
    assert_close(names["l1"], torch.cdist(x, y, p=1))
    assert_close(names["squared_l2"], torch.cdist(x, y).square())
    assert_close(names["chebyshev"], torch.cdist(x, y, p=torch.inf))


def test_a_viterbi_step(device):
    score, emission, transition = normal(device, (3, 5), (3, 5), (5, 5))
    names = run_recipe("A Viterbi step", score=score, emission=emission, transition=transition)
    for state in range(5):
        best, came_from = (score + transition[:, state]).max(1)
        assert_close(names["next_score"][:, state], best + emission[:, state])
        assert_close(names["came_from"][:, state], came_from)


def test_a_weighted_sum(device):
    x, means, precision = leaves = normal(device, (5, 7), (3, 7), (3, 7))
    actual = run_recipe("A weighted sum", x=x, means=means, precision=precision)["mahalanobis"]
    expected = (precision * (x[:, None] - means).square()).sum(-1)
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(result.sum(), leaves) for result in (actual, expected)))
