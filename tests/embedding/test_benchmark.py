"""The embedding benchmark's inputs, floors and checks. Its figures are not judged here."""

from dataclasses import replace

import pytest
import torch

from benchmarks.checks import WrongResultError
from benchmarks.families.embedding import contenders, traffic, trials
from benchmarks.families.embedding.inputs import draw_ids, make_batch
from benchmarks.families.embedding.reference import check_accumulated
from benchmarks.families.embedding.workloads import Workload

CPU = torch.device("cpu")
SMALL = Workload("small", 5000, 6, 1024, torch.float32, "half-padding", padding_idx=0)


def ids_of(**changes):
    return draw_ids(replace(SMALL, **changes), torch.Generator().manual_seed(0))


def test_zipf_draws_rank_r_with_weight_one_over_r():
    counts = ids_of(draw="zipf", rows=50, ids=200_000).bincount()
    weights = 1 / torch.arange(1, 51)
    by_rank, rows = counts.sort(descending=True)
    torch.testing.assert_close(by_rank / 200_000, weights / weights.sum(), atol=3e-3, rtol=0)
    assert rows[:5].tolist() != [0, 1, 2, 3, 4]


def test_the_other_draws():
    padded = ids_of(draw="half-padding").view(2, 2, 256)
    assert not padded[:, 1].any()
    assert padded[:, 0].count_nonzero() > 400
    assert ids_of(draw="cyclic", rows=3, ids=5).tolist() == [0, 1, 2, 0, 1]
    assert ids_of(draw="uniform", rows=3).unique().tolist() == [0, 1, 2]
    assert len(ids_of(draw="constant").unique()) == 1


def test_floors_count_each_byte_once_and_skip_padding():
    batch = replace(make_batch(SMALL, CPU), ids=torch.tensor([0, 0, 7, 7, 9]))
    id_bytes, row_bytes = 5 * 8, 6 * 4
    assert traffic.backward_bytes(batch) == id_bytes + (3 + 5000) * row_bytes
    assert traffic.accumulate_bytes(batch) == id_bytes + (3 + 2 * 2) * row_bytes
    assert traffic.lookup_bytes(batch) == id_bytes + (3 + 5) * row_bytes


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_reference_accepts_a_float32_sum_rounded_once(dtype):
    batch = make_batch(replace(SMALL, dtype=dtype), CPU)
    sums = contenders.eager_backward(replace(batch, grad=batch.grad.float()))
    check_accumulated((batch.table + sums).to(dtype), batch.table, batch)


def test_reference_refuses_a_sum_kept_in_half_precision():
    batch = make_batch(replace(SMALL, dtype=torch.bfloat16), CPU)
    table = batch.table.clone()
    for row, grad in zip(batch.ids.tolist(), batch.grad, strict=True):
        table[row] += grad * (row != SMALL.padding_idx)
    with pytest.raises(WrongResultError):
        check_accumulated(table, batch.table, batch)


@pytest.mark.parametrize("error", [1e-3, torch.nan])
@pytest.mark.parametrize("where", ["hit", "not hit", "padding"])
def test_reference_names_one_wrong_element(where, error, monkeypatch):
    monkeypatch.setattr("benchmarks.families.embedding.reference.BLOCK_ELEMENTS", 4 * SMALL.ids)
    batch = make_batch(SMALL, CPU)
    hit = set(batch.ids.tolist())
    row = {"hit": max(hit), "not hit": max(set(range(SMALL.rows)) - hit), "padding": 0}[where]
    table = batch.table + contenders.eager_backward(batch)
    table[row, 5] += error
    with pytest.raises(
        WrongResultError, match=rf"\[{row}, 5\]" if where == "hit" else f"row {row} "
    ):
        check_accumulated(table, batch.table, batch)


@pytest.mark.parametrize(
    "set_up",
    [
        trials.backward,
        trials.accumulate,
        trials.lookup,
        trials.module_step,
        trials.workspace,
        trials.skew,
    ],
)
def test_gpu_trials_also_run_on_the_cpu(set_up):
    trial = set_up(SMALL, CPU)
    trial.check()
    for name, calls in trial.contenders.items():
        if name != trials.COMPILE:  # Compiling takes longer than the rest of this file.
            calls[-1]()
