import functools
import importlib.util

import pytest
import torch.distributed as dist
from distributed.ranks import Ranks

collect_ignore_glob = [] if dist.is_available() else ["test_*.py"]
if importlib.util.find_spec("torchrec") is None:
    collect_ignore_glob.append("test_torchrec*.py")

# Starting a rank takes seconds, so neither xdist's workers nor the two fixtures repeat it.
ONE_WORKER = pytest.mark.xdist_group("distributed")
_shared_ranks = functools.cache(Ranks)


def _fixture_of(cpu_ranks):
    @pytest.fixture(
        scope="session",
        params=[
            pytest.param(("cpu", cpu_ranks), id="gloo", marks=ONE_WORKER),
            pytest.param(("cuda", 1), id="nccl", marks=[ONE_WORKER, pytest.mark.cuda]),
        ],
    )
    def fixture(request):
        group = _shared_ranks(*request.param)
        yield group
        group.stop()

    return fixture


ranks = _fixture_of(2)
grid = _fixture_of(4)  # for a 2 x 2 mesh
