"""What the families' benchmarks share: running, verdicts and reports. No figure is judged."""

from dataclasses import replace

import pytest
import torch

from benchmarks import results as results_file
from benchmarks.__main__ import main
from benchmarks.checks import WrongResultError, check_equal
from benchmarks.families.tables.dlrm import DENSE, Recipe, training_step
from benchmarks.results import CaseResult, Results, SuiteResult
from benchmarks.runner import Selection, run
from benchmarks.scores import verdict
from benchmarks.suite import EAGER, OURS, Metric, Scope, Suite, Target, Trial
from examples import dlrm

CPU = torch.device("cpu")


def test_check_equal_names_the_first_difference():
    with pytest.raises(WrongResultError, match=r"element \[1, 1\] is 3"):
        check_equal(torch.tensor([[1, 2], [2, 3]]), torch.tensor([[1, 2], [2, 4]]))


def test_dlrm_reports_its_losses_and_phases(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    path = tmp_path / "run.json"
    case = run_toy(training_step(Recipe("sgd", steps=3, sizes=dlrm.TINY), CPU), path)
    assert [tuple(case.phases_us[name]) for name in (OURS, DENSE)] == [dlrm.PHASES] * 2
    assert main(["--load", str(path), "--charts", str(tmp_path)]) == 0
    output = capsys.readouterr().out
    assert "- only: in 3 steps the held-out loss goes from" in output
    assert "only, dense" in output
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
    suites = [suite, sweep, replace(suite, name="other-forward", is_headline=True)]
    suites.append(replace(suite, name="survey-large"))
    saved, charts = tmp_path / "run.json", tmp_path / "charts"
    results_file.save(Results("a card", "2.11.0", 1, "2000-01-01", 1.0, suites), saved)
    assert main(["--load", str(saved), "--markdown", "--charts", str(charts)]) == 0
    assert "| case1 | 0.5 | 2.0 | 16.0 | 1.0 | 8.00x | 0.50x | 25% |" in capsys.readouterr().out
    starts = {path.name: path.read_bytes()[:4] for path in charts.iterdir()}
    stems = ["toy", "toy-sweeps", "other", "steps", "survey"]
    assert starts == {f"{stem}.png": b"\x89PNG" for stem in stems}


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
