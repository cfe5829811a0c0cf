"""Each rank's compiled graph holds its own `row_offset`, so the ranks' cache keys must differ."""

import pytest
import torch
import torch.distributed as dist
from distributed.observe import spread
from torch.distributed.tensor import Shard

pytestmark = pytest.mark.torch_internals


def check_cache_keys(device):
    table = spread(torch.ones(4, 2, device=device), Shard(0))
    keys = [None] * dist.get_world_size()
    dist.all_gather_object(keys, table._stable_hash_for_caching())
    assert len(set(keys)) == len(keys)


# By version and not by attribute, so that a renamed key fails the test.
@pytest.mark.skipif(torch.__version__.startswith("2.11."), reason="this torch has no such key")
def test_ranks_do_not_share_compiled_graphs(ranks):
    ranks.run(check_cache_keys)
