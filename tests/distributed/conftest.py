import pytest
import torch.distributed as dist
from distributed.ranks import Ranks

collect_ignore_glob = [] if dist.is_available() else ["test_*.py"]


def _fixture_of(cpu_ranks):
    @pytest.fixture(
        scope="session",
        params=[
            pytest.param(("cpu", cpu_ranks), id="gloo"),
            pytest.param(("cuda", 1), id="nccl", marks=pytest.mark.cuda),
        ],
    )
    def fixture(request):
        group = Ranks(*request.param)
        yield group
        group.stop()

    return fixture


ranks = _fixture_of(2)
grid = _fixture_of(4)  # for a 2 x 2 mesh
