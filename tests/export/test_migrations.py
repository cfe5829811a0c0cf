"""What 0.1.0 stored keeps its meaning where an operator's has changed."""

from pathlib import Path

import torch

FIXTURES = Path(__file__).parents[1] / "fixtures/v0.1.0"


def test_an_exported_dot_of_halves_still_returns_halves():
    """The program is `(multi_dot([x], [x]) @ x[:1]).float()`."""
    program = torch.export.load(FIXTURES / "half_dot.pt2").module()
    assert program(torch.tensor([2.0, 3, 4], dtype=torch.float16)).item() == 58
