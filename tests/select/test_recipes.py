"""The recipes of docs/select.md, as they are written, against plain PyTorch."""

import re
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import torch_ops


@pytest.fixture(scope="module")
def recipes():
    page = (Path(__file__).parents[2] / "docs/select.md").read_text(encoding="utf-8")
    names = {"torch": torch, "torch_ops": torch_ops}
    for code in re.findall(r"```python\n(.*?)```", page.partition("## Recipes")[2], re.DOTALL):
        exec(code, names)
    return names


def assert_same_with_gradients(ours, plain, *shapes, device):
    inputs = [torch.randn(s, dtype=torch.float64, device=device).requires_grad_() for s in shapes]
    results = ours(*inputs), plain(*inputs)
    assert_close(*results)
    assert_close(*(torch.autograd.grad(result.square().sum(), inputs) for result in results))


def test_mixture(device, recipes):
    def plain(tokens, gate, experts):
        scores, chosen = (tokens @ gate).topk(2)
        return torch.einsum("tk,tw,tkwv->tv", scores.softmax(-1), tokens, experts[chosen])

    shapes = (9, 4), (4, 20), (20, 4, 4)
    assert_same_with_gradients(recipes["mixture"], plain, *shapes, device=device)


def test_sample(device, recipes):
    logits = torch.tensor([0.1, 0.2, 0.1, 0.6], device=device).log().expand(20_000, -1)
    shares = recipes["sample"](logits, k=2).bincount() / len(logits)
    assert_close(shares.cpu(), torch.tensor([0, 0.25, 0, 0.75]), rtol=0.05, atol=0)


def test_neighbour_graph(device, recipes):
    points = torch.randn(3, 20, 3, dtype=torch.float64, device=device)
    chosen = torch.cdist(points, points).topk(4, largest=False).indices
    expected = torch.stack([cloud[own].mean(1) for cloud, own in zip(points, chosen, strict=True)])
    found = recipes["neighbour_graph"](points, 4).propagate(points.flatten(0, 1), "mean")
    assert_close(found, expected.flatten(0, 1))


def test_chamfer(device, recipes):
    def plain(x, y):
        squares = torch.cdist(x, y).square()
        return squares.amin(-1).mean(-1) + squares.amin(-2).mean(-1)

    assert_same_with_gradients(recipes["chamfer"], plain, (2, 9, 3), (2, 14, 3), device=device)
