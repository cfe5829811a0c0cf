"""Runs suites: sets up each case, checks our result, then measures every contender."""

import platform
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import torch

from benchmarks.bandwidth import streaming_tb_per_s
from benchmarks.measure import device_time_us, wall_time_us, workspace_bytes
from benchmarks.precompile import fill_cache
from benchmarks.results import CaseResult, Results, SuiteResult, save
from benchmarks.suite import COMPILE, OURS, Call, Metric, Precompile, Suite


@dataclass(frozen=True)
class Selection:
    """Shell-style patterns for the names to run."""

    suites: Sequence[str] = ("*",)
    cases: Sequence[str] = ("*",)
    contenders: Sequence[str] = ("*",)

    def cases_of(self, suite: Suite) -> list[str]:
        if not _matches(suite.name, self.suites):
            return []
        return [name for name in suite.cases if _matches(name, self.cases)]

    def has_contender(self, name: str) -> bool:
        """A variant, named `contender/variant`, is selected with its contender."""
        return _matches(name.partition("/")[0], self.contenders)

    def precompiles_of(self, suite: Suite) -> list[Precompile]:
        names = self.cases_of(suite) if self.has_contender(COMPILE) else []
        return [job for name, job in suite.precompiles.items() if name in names]


def run(
    suites: Sequence[Suite],
    selection: Selection,
    device: torch.device,
    json_path: Path,
    bandwidth_tb_per_s: float | None = None,
) -> Results:
    """Measures the selected cases. Saves after each, so an interrupted run keeps its figures."""
    fill_cache([job for suite in suites for job in selection.precompiles_of(suite)], device)
    on_gpu = device.type == "cuda"
    results = Results(
        device=torch.cuda.get_device_name(device) if on_gpu else f"{platform.machine()} CPU",
        torch_version=str(torch.__version__),
        cpu_threads=torch.get_num_threads(),
        date=time.strftime("%Y-%m-%d"),
        bandwidth_tb_per_s=(bandwidth_tb_per_s or streaming_tb_per_s(device)) if on_gpu else None,
    )
    for suite in suites:
        names = selection.cases_of(suite)
        if not names:
            continue
        print(f"Measuring {suite.name}", file=sys.stderr, flush=True)
        result = SuiteResult(
            suite.name,
            suite.title,
            suite.metric,
            suite.targets,
            suite.charted,
            len(suite.cases),
            swept=suite.swept,
            is_headline=suite.is_headline,
        )
        results.suites.append(result)
        for name in names:
            result.cases.append(
                _run_case(suite, name, selection, device, results.bandwidth_tb_per_s)
            )
            save(results, json_path)
    return results


def _run_case(
    suite: Suite,
    name: str,
    selection: Selection,
    device: torch.device,
    bandwidth_tb_per_s: float | None,
) -> CaseResult:
    case = CaseResult(name)
    try:
        trial = suite.cases[name](device)
    except torch.OutOfMemoryError:
        case.errors[OURS] = "the inputs do not fit in this device's memory"
        return case
    case.absent_peers = list(trial.absent_peers)
    if suite.metric is Metric.DEVICE_TIME and trial.floor_bytes and bandwidth_tb_per_s:
        case.floor_us = trial.floor_bytes / bandwidth_tb_per_s / 1e6
    for contender, calls in trial.contenders.items():
        if selection.has_contender(contender):
            with _recording_failure(case, contender, device):
                if contender == OURS:
                    case.note = trial.check()
                case.figures[contender] = _measure(suite.metric, calls, device)
                if contender in trial.phase_seconds:
                    phases = trial.phase_seconds[contender]()
                    case.phases_us[contender] = {phase: phases[phase] * 1e6 for phase in phases}
    case.figures.update(trial.limits)
    return case


def _measure(metric: Metric, calls: Sequence[Call], device: torch.device) -> float:
    match metric:
        case Metric.DEVICE_TIME:
            return device_time_us(calls)
        case Metric.WALL_TIME:
            return wall_time_us(calls, device)
        case Metric.WORKSPACE:
            return workspace_bytes(calls[0]) / 1e6


@contextmanager
def _recording_failure(case: CaseResult, contender: str, device: torch.device) -> Iterator[None]:
    """One contender's failure should not cost the figures of the others."""
    try:
        yield
    except Exception as error:
        case.errors[contender] = f"{type(error).__name__}: {error}".splitlines()[0]
        print(f"{contender} failed at {case.name}:", file=sys.stderr)
        traceback.print_exc(limit=-3)
        if device.type == "cuda":
            # Raises after a device fault, which would fail every later case too.
            torch.cuda.synchronize(device)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
