import pytest

import torch_ops


@pytest.fixture(autouse=True)
def switch_ends_off():
    yield
    torch_ops.disable()
