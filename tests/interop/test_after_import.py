"""Work that waits for one of torch's private modules is done, and costs no import of its own."""

import importlib
import sys

import pytest
from support.execution import run_python

from torch_ops._interop.after_import import after_import

pytestmark = pytest.mark.torch_internals


@pytest.fixture
def name(tmp_path, monkeypatch):
    """A module that can be imported, but has not been."""
    (tmp_path / "awaited.py").write_text("value = 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    yield "awaited"
    sys.modules.pop("awaited", None)


def test_an_action_sees_the_finished_module_whether_it_comes_early_or_late(name):
    seen = []
    after_import(name, lambda module: seen.append(("early", module.value)))
    assert not seen
    importlib.import_module(name)
    after_import(name, lambda module: seen.append(("late", module.value)))
    assert seen == [("early", 1), ("late", 1)]


def test_every_awaited_module_exists_and_reaches_its_action():
    """If torch renamed one, its action would just never run."""
    process = run_python("""
        import importlib, sys, torch_ops
        from torch_ops._interop.after_import import _Finder, _Loader
        names = [finder.name for finder in sys.meta_path if isinstance(finder, _Finder)]
        assert names and not sys.modules.keys() & names, names
        for name in names:
            assert isinstance(importlib.import_module(name).__loader__, _Loader), name
    """)
    assert process.returncode == 0, process.stderr
