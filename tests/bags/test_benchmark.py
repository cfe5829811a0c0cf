"""The inputs and checks of the bags' and micro-batches' benchmarks, not their figures."""

from functools import partial

import pytest
import torch

from benchmarks.checks import WrongResultError
from benchmarks.families.embedding.workloads import Workload
from benchmarks.families.training import bag_inputs, bag_reference, bags, micro_batches
from benchmarks.families.training.bag_inputs import Pooling
from benchmarks.measure import device_time_us

CPU = torch.device("cpu")
SMALL = Workload("small", 5000, 6, 1024, torch.float32, "zipf", padding_idx=None)


def test_bag_sizes_are_log_uniform_from_1_to_64():
    offsets = bag_inputs.draw_offsets(300_000, torch.Generator().manual_seed(0))
    sizes = offsets.diff(append=torch.tensor([300_000]))
    assert (offsets[0], sizes.min(), sizes.max()) == (0, 1, 64)
    assert (sizes < 8).float().mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    "pooling", [Pooling("mean"), Pooling("sum", weighted=True), Pooling("max")], ids=str
)
def test_bag_reference_accepts_pytorch_and_refuses_one_wrong_element(pooling):
    inputs = bag_inputs.make_bags(SMALL, pooling, CPU)
    inputs.table.round_()  # For ties between rows.
    layer = bags.Layer(torch.nn.EmbeddingBag, inputs)
    for check, result, row in [
        (bag_reference.check_pooled, layer.forward(), 3),
        (bag_reference.check_gradient, layer.step(), inputs.ids[0]),
    ]:
        check(result, inputs)
        result[row, 5] += 1e-3
        with pytest.raises(WrongResultError, match=rf"\[{row}, 5\]"):
            check(result, inputs)


@pytest.mark.parametrize(
    "set_up",
    [
        micro_batches.backwards,
        micro_batches.later_memory,
        partial(bags.forward, Pooling("mean")),
        partial(bags.step, Pooling("mean")),
        partial(bags.step, Pooling("mean", sparse=True)),
        partial(bags.step, Pooling("sum", weighted=True)),
        partial(bags.step, Pooling("max")),
    ],
)
def test_training_trials_run_at_a_small_size(set_up, device):
    trial = set_up(SMALL, torch.device(device))
    trial.check()
    for calls in trial.contenders.values():
        calls[-1]()


@pytest.mark.cuda
def test_micro_batches_still_add_up_after_a_capture():
    trial = micro_batches.capturable_backwards(SMALL, torch.device("cuda"))
    for calls in trial.contenders.values():
        assert device_time_us(calls, replays=1) > 0
    trial.check()
