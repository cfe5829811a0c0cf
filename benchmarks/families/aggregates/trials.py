"""For each aggregates suite, who competes on which inputs and how our result is checked."""

from functools import partial

import torch

from benchmarks.bandwidth import streaming_tb_per_s
from benchmarks.families.aggregates.contenders import FOREACHES, LOOPS, OUR_AGGREGATES
from benchmarks.families.aggregates.inputs import make_batch, make_batches
from benchmarks.families.aggregates.reference import check_aggregate
from benchmarks.families.aggregates.workloads import PARAMETERS, Workload
from benchmarks.rotation import over
from benchmarks.suite import BOUND, EAGER, OURS, Trial

FOREACH = "foreach"
SHARE_OF_FLOOR = 0.85


def against_peers(workload: Workload, device: torch.device) -> Trial:
    """One batch serves: either the host is the cost, or the batch is many times the cache."""
    batch = make_batch(workload, device)
    ours = OUR_AGGREGATES[workload.op]
    aggregates = {OURS: ours, EAGER: LOOPS[workload.op]}
    if workload.op in FOREACHES:
        aggregates[FOREACH] = FOREACHES[workload.op]
    return Trial(
        {name: over([batch], aggregate) for name, aggregate in aggregates.items()},
        check=partial(check_aggregate, workload, ours, batch),
        absent_peers=() if FOREACH in aggregates else (FOREACH,),
    )


def against_floor(workload: Workload, device: torch.device) -> Trial:
    batches = make_batches(workload, device)
    ours = OUR_AGGREGATES[workload.op]
    limits = {}
    if workload in PARAMETERS:
        limits[BOUND] = workload.floor_bytes / streaming_tb_per_s(device) / 1e6 / SHARE_OF_FLOOR
    return Trial(
        {OURS: over(batches, ours)},
        check=partial(check_aggregate, workload, ours, batches[0]),
        floor_bytes=workload.floor_bytes,
        limits=limits,
    )
