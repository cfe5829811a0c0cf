"""What the operators on lists rely on when they let go of a long list under one hold of the GIL."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

pytestmark = pytest.mark.torch_internals

ops = torch.ops.gpuops


def test_the_process_exports_the_functions_that_take_the_gil():
    process = ctypes.CDLL(None)
    assert hasattr(process, "PyGILState_Ensure")
    assert hasattr(process, "PyGILState_Release")


def test_the_second_owner_of_a_tensor_holds_its_python_object():
    """So dropping to one owner takes the GIL anyway, and our taking it first adds no deadlock."""
    x = torch.ones(1)

    def counts():
        return x._use_count(), sys.getrefcount(x)

    owners, references = counts()
    assert owners == 1
    views = [x.view(1)]  # A view owns its base, as a list argument owns its items.
    assert counts() == (2, references + 1)
    views.append(x.view(1))
    assert counts() == (3, references + 1)
    views.clear()
    assert counts() == (1, references)


@pytest.mark.parametrize("operator", [ops.multi_dot, ops.multi_mm], ids=str)
def test_long_lists_are_let_go_on_any_thread_and_after_an_error(operator):
    def counts_before_and_after(_):
        xs, ys = ([torch.ones(2, 2) for _ in range(40)] for _ in range(2))
        before = [(x._use_count(), sys.getrefcount(x)) for x in xs + ys]
        for _ in range(20):
            operator(xs, ys)
        with pytest.raises(RuntimeError, match="39"):
            operator(xs, ys[1:])
        return before, [(x._use_count(), sys.getrefcount(x)) for x in xs + ys]

    with ThreadPoolExecutor(4) as pool:
        for before, after in pool.map(counts_before_and_after, range(4)):
            assert after == before
