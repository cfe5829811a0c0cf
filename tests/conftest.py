"""The `device` fixture, the meaning of the markers, and reproducible randomness."""

import hypothesis
import pytest
import torch

import torch_ops

hypothesis.settings.register_profile(
    "gpuops",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[
        hypothesis.HealthCheck.function_scoped_fixture,  # `device` is a constant
        hypothesis.HealthCheck.too_slow,
    ],
)
hypothesis.settings.load_profile("gpuops")

pytest.register_assert_rewrite("support", "promises.arguments")


def pytest_runtest_setup(item):
    if item.get_closest_marker("torchscript") and not hasattr(torch.jit, "script"):
        pytest.skip("this torch has no TorchScript")
    if item.get_closest_marker("cuda") is None:
        return
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    if torch_ops.build_info().cuda_version is None:
        pytest.fail("this machine has a GPU, but gpuops was built without CUDA", pytrace=False)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def fresh_compiler():
    torch.compiler.reset()
