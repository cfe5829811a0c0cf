"""The examples in the README and on the operators' pages run as they are written."""

import re
from pathlib import Path

import pytest

import torch_ops

ROOT = Path(__file__).parents[2]
PAGES = [
    "aggregates",
    "bags",
    "broadcast",
    "embedding",
    "enable",
    "promises",
    "reductions",
    "scatter",
    "select",
    "sort",
    "tables",
]


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES)])
def test_examples_run(page):
    # The recipes leave their inputs to the reader, and have a test of their own.
    text = (ROOT / page).read_text(encoding="utf-8").partition("\n## Recipes\n")[0]
    names = {}
    try:
        for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
            exec(example, names)
    finally:
        torch_ops.disable()
    assert "torch_ops" in names, "the page has no example"
