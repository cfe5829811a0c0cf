"""A run's figures and their JSON form, which holds all that the tables and the chart need."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.suite import OURS, Metric, Scope, Target


@dataclass
class CaseResult:
    name: str
    # By contender or limit, in the unit of the suite's metric.
    figures: dict[str, float] = field(default_factory=dict)
    # By contender, why it has no figure.
    errors: dict[str, str] = field(default_factory=dict)
    floor_us: float | None = None
    # By contender, the time of each phase of its call.
    phases_us: dict[str, dict[str, float]] = field(default_factory=dict)
    # What the check had to say.
    note: str | None = None
    # The peers that have no form of this case, unlike one that failed or was not selected.
    absent_peers: list[str] = field(default_factory=list)


@dataclass
class SuiteResult:
    name: str
    title: str
    metric: Metric
    targets: tuple[Target, ...]
    charted: bool
    # More than `len(cases)` when the run was filtered or cut short.
    declared_cases: int
    cases: list[CaseResult] = field(default_factory=list)
    swept: str | None = None
    is_headline: bool = False

    @property
    def family(self) -> str:
        return self.name.partition("-")[0]

    @property
    def contenders(self) -> list[str]:
        """Everything with a figure or an error, in the order of measuring."""
        names = (name for case in self.cases for name in (*case.figures, *case.errors))
        return list(dict.fromkeys(names))

    @property
    def peers(self) -> list[str]:
        return [name for name in self.contenders if name != OURS]

    @property
    def breakdowns(self) -> dict[str, dict[str, float]]:
        """The phases of every call that has them, under the names of its case and contender."""
        return {
            f"{case.name}, {contender}": phases
            for case in self.cases
            for contender, phases in case.phases_us.items()
        }


@dataclass
class Results:
    device: str
    torch_version: str
    cpu_threads: int
    date: str
    bandwidth_tb_per_s: float | None
    suites: list[SuiteResult] = field(default_factory=list)

    @property
    def setting(self) -> str:
        return f"{self.device}, torch {self.torch_version}, {self.date}"


def save(results: Results, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Renamed into place, so that a run killed part-way leaves a whole file.
    unfinished = path.with_name(path.name + ".partial")
    unfinished.write_text(json.dumps(asdict(results), indent=1) + "\n", encoding="utf-8")
    unfinished.replace(path)


def load(path: Path) -> Results:
    saved = json.loads(path.read_text(encoding="utf-8"))
    return Results(**saved | {"suites": [_suite_from(suite) for suite in saved["suites"]]})


def _suite_from(saved: dict[str, Any]) -> SuiteResult:
    typed_fields: dict[str, Any] = {
        "metric": Metric(saved["metric"]),
        "targets": tuple(_target_from(target) for target in saved["targets"]),
        "cases": [CaseResult(**case) for case in saved["cases"]],
    }
    return SuiteResult(**saved | typed_fields)


def _target_from(saved: dict[str, Any]) -> Target:
    typed_fields: dict[str, Any] = {"scope": Scope(saved["scope"]), "peers": tuple(saved["peers"])}
    return Target(**saved | typed_fields)
