"""The benchmark's inputs, checks, arithmetic and reports. Its figures are not judged here."""

from dataclasses import replace
from functools import partial

import pytest
import torch

from benchmarks import results as results_file
from benchmarks.__main__ import main
from benchmarks.checks import WrongResultError, check_equal
from benchmarks.families.embedding import contenders, traffic, trials
from benchmarks.families.embedding.inputs import draw_ids, make_batch
from benchmarks.families.embedding.reference import check_accumulated
from benchmarks.families.embedding.workloads import Workload
from benchmarks.families.training import bag_inputs, bag_reference, bags, micro_batches
from benchmarks.families.training.bag_inputs import Pooling
from benchmarks.families.training.dlrm import Recipe, training_step
from benchmarks.measure import device_time_us
from benchmarks.results import CaseResult, Results, SuiteResult
from benchmarks.runner import Selection, run
from benchmarks.scores import verdict
from benchmarks.suite import EAGER, OURS, Metric, Scope, Suite, Target, Trial
from examples import dlrm

CPU = torch.device("cpu")
SMALL = Workload("small", 5000, 6, 1024, torch.float32, "half-padding", padding_idx=0)
UNPADDED = replace(SMALL, draw="zipf", padding_idx=None)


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


def test_check_equal_names_the_first_difference():
    with pytest.raises(WrongResultError, match=r"element \[1, 1\] is 3"):
        check_equal(torch.tensor([[1, 2], [2, 3]]), torch.tensor([[1, 2], [2, 4]]))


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


def test_bag_sizes_are_log_uniform_from_1_to_64():
    offsets = bag_inputs.draw_offsets(300_000, torch.Generator().manual_seed(0))
    sizes = offsets.diff(append=torch.tensor([300_000]))
    assert (offsets[0], sizes.min(), sizes.max()) == (0, 1, 64)
    assert (sizes < 8).float().mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    "pooling", [Pooling("mean"), Pooling("sum", weighted=True), Pooling("max")], ids=str
)
def test_bag_reference_accepts_pytorch_and_refuses_one_wrong_element(pooling):
    inputs = bag_inputs.make_bags(UNPADDED, pooling, CPU)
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
    trial = set_up(UNPADDED, torch.device(device))
    trial.check()
    for calls in trial.contenders.values():
        calls[-1]()


@pytest.mark.cuda
def test_micro_batches_still_add_up_after_a_capture():
    trial = micro_batches.capturable_backwards(UNPADDED, torch.device("cuda"))
    for calls in trial.contenders.values():
        assert device_time_us(calls, replays=1) > 0
    trial.check()


def test_dlrm_reports_its_losses_and_phases(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    path = tmp_path / "run.json"
    case = run_toy(training_step(Recipe(True, "sgd", steps=3, sizes=dlrm.TINY), CPU), path)
    assert [tuple(case.phases_us[name]) for name in (OURS, EAGER)] == [dlrm.PHASES] * 2
    assert main(["--load", str(path), "--charts", str(tmp_path)]) == 0
    output = capsys.readouterr().out
    assert "- only: in 3 steps the held-out loss goes from" in output
    assert "only, eager" in output
    assert (tmp_path / "toy-phases.png").read_bytes().startswith(b"\x89PNG")


def suite_result(ours, eager, other):
    cases = [
        CaseResult(f"case{number}", {OURS: a, EAGER: b, "other": c}, floor_us=0.5)
        for number, (a, b, c) in enumerate(zip(ours, eager, other, strict=True))
    ]
    targets = (Target(Scope.GEOMETRIC_MEAN, (EAGER,), 3.0),)
    return SuiteResult("toy", "Toy", Metric.DEVICE_TIME, targets, True, len(cases), cases)


def test_verdicts():
    suite = suite_result(ours=[1, 2], eager=[2, 16], other=[3, 1])
    assert verdict(suite, Target(Scope.GEOMETRIC_MEAN, (EAGER,), 3.9)) == "met (4.00x)"
    assert verdict(suite, Target(Scope.GEOMETRIC_MEAN, (EAGER,), 4.1)) == "MISSED (4.00x)"
    against_best = Target(Scope.EVERY_CASE, (EAGER, "other"))
    assert verdict(suite, against_best) == "MISSED (lowest 0.50x at case1)"
    assert verdict(suite, Target(Scope.EVERY_CASE, (EAGER, "absent"))) == "not measured"
    del suite.cases[1].figures["other"]
    assert verdict(suite, against_best) == "met on 1 of 2 cases (lowest 2.00x at case0)"


def test_a_target_can_judge_one_case():
    suite = suite_result(ours=[1, 2], eager=[2, 16], other=[3, 1])
    target = Target(Scope.EVERY_CASE, (EAGER,), 5, only_at="case1")
    assert verdict(suite, target) == "met (lowest 8.00x at case1)"
    assert verdict(suite, replace(target, only_at="case0")) == "MISSED (lowest 2.00x at case0)"


def test_an_allowance_excuses_only_its_own_case():
    suite = suite_result(ours=[2, 3], eager=[1, 2.5], other=[9, 9])

    def judged(**allowances):
        return verdict(suite, Target(Scope.EVERY_CASE, (EAGER,), 0.9, allowances))

    assert judged(case0=1, case1=1) == "met (lowest 0.50x at case0)"
    assert judged(case0=1) == "MISSED (lowest 0.83x at case1)"
    assert judged(case0=0.9, case1=1) == "MISSED (lowest 0.50x at case0)"


def fail():
    raise RuntimeError("broken\nin detail")


def succeed():
    pass


def run_toy(trial, path, **selected):
    suite = Suite("toy", "Toy", Metric.WALL_TIME, {"only": lambda _: trial}, (), "cpu")
    results = run([suite], Selection(**selected), CPU, path)
    assert results_file.load(path) == results
    return results.suites[0].cases[0]


def test_a_failing_peer_costs_only_its_own_figure(tmp_path):
    trial = Trial({OURS: [succeed], "other": [fail], EAGER: [succeed]}, check=succeed)
    case = run_toy(trial, tmp_path / "run.json")
    assert list(case.figures) == [OURS, EAGER]
    assert case.errors == {"other": "RuntimeError: broken"}


def test_a_wrong_result_is_not_timed_and_fails_the_command(tmp_path, capsys):
    path = tmp_path / "run.json"
    assert not run_toy(Trial({OURS: [succeed]}, check=fail), path).figures
    assert main(["--load", str(path)]) == 1
    assert "gpuops failed at only: RuntimeError: broken" in capsys.readouterr().out


def test_a_contender_brings_its_variants(tmp_path):
    trial = Trial({OURS: [succeed], f"{OURS}/b": [succeed], EAGER: [fail]}, check=succeed)
    case = run_toy(trial, tmp_path / "run.json", contenders=[OURS])
    assert (list(case.figures), case.errors) == ([OURS, f"{OURS}/b"], {})


def test_saved_results_give_markdown_and_each_familys_charts(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    suite = suite_result(ours=[1, 2], eager=[2, 16], other=[3, 1])
    numbered = [replace(case, name=str(4**number)) for number, case in enumerate(suite.cases)]
    sweep = replace(suite, name="toy-lengths", cases=numbered, swept="length")
    suites = [suite, sweep, replace(suite, name="other-forward")]
    saved, charts = tmp_path / "run.json", tmp_path / "charts"
    results_file.save(Results("a card", "2.11.0", 1, "2000-01-01", 1.0, suites), saved)
    assert main(["--load", str(saved), "--markdown", "--charts", str(charts)]) == 0
    assert "| case1 | 0.5 | 2.0 | 16.0 | 1.0 | 8.00x | 0.50x | 25% |" in capsys.readouterr().out
    starts = {path.name: path.read_bytes()[:4] for path in charts.iterdir()}
    assert starts == dict.fromkeys(["toy.png", "toy-sweeps.png", "other.png"], b"\x89PNG")


def test_the_command_runs_on_the_cpu(tmp_path, capsys):
    path = tmp_path / "run.json"
    assert main(["--device", "cpu", "--cases", "t5-*/float32", "--json", str(path)]) == 0
    assert "t5-position-bias/float32" in capsys.readouterr().out
    backward, accumulate = results_file.load(path).suites
    assert list(backward.cases[0].figures) == [OURS, EAGER]
    assert list(accumulate.cases[0].figures) == [OURS, EAGER, "index_add_"]


@pytest.mark.cuda
def test_the_command_runs_on_the_gpu(tmp_path):
    path = tmp_path / "run.json"
    arguments = ["--cases", "t5-position-bias", "--contenders", OURS, "--json", str(path)]
    assert main(["embedding", *arguments]) == 0
    backward = results_file.load(path).suites[0].cases[0]
    assert backward.figures[OURS] > backward.floor_us


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sorts"], "no family named sorts; choose from"),
        (["--cases", "gpt3"], "no case matches"),
        (["--load", "absent.json"], "cannot read results from absent.json"),
    ],
)
def test_bad_arguments_get_a_message(arguments, message, capsys):
    with pytest.raises(SystemExit):
        main(arguments)
    assert message in capsys.readouterr().err
