"""What a family declares: suites of cases, each of which sets up a trial between contenders."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import partial
from typing import Protocol, TypeVar

import torch

OURS = "gpuops"
EAGER = "eager"
COMPILE = "compile"
BOUND = "bound"

Call = Callable[[], object]
# Compiles one case's peers with `compile_ahead`. Is pickled for a worker process.
Precompile = Callable[[torch.device], None]


class Metric(str, Enum):
    """What a suite measures. Less is better for each."""

    DEVICE_TIME = "device time"
    WALL_TIME = "wall time"
    WORKSPACE = "workspace"

    @property
    def unit(self) -> str:
        return "MB" if self is Metric.WORKSPACE else "µs"


class Scope(str, Enum):
    """Which of a suite's ratios a target is about."""

    GEOMETRIC_MEAN = "geometric mean"
    EVERY_CASE = "every case"
    # The ratio is a ceiling, for peers that are our own operator on other inputs.
    NO_CASE_ABOVE = "no case above"


@dataclass(frozen=True)
class Target:
    """The best figure among `peers`, divided by ours, must reach `ratio`.

    A case is judged against those of them that its trial does not declare absent.
    """

    scope: Scope
    peers: tuple[str, ...]
    ratio: float = 1.0
    # For EVERY_CASE: cases that also pass if they trail by at most this, in the metric's unit.
    allowances: Mapping[str, float] = field(default_factory=dict)
    # The same for all cases.
    allowance: float = 0.0
    # The one case that is judged, if not all are.
    only_at: str | None = None


@dataclass(frozen=True)
class Trial:
    """One case with its inputs in memory."""

    # For each contender, one call per input set.
    contenders: Mapping[str, Sequence[Call]]
    # Raises if our result is wrong. Runs before anything is measured. May return a note to print.
    check: Callable[[], str | None]
    # The bytes that one call must move.
    floor_bytes: int | None = None
    # Stated figures, in the metric's unit, that targets can name as they name peers.
    limits: Mapping[str, float] = field(default_factory=dict)
    # The suite's peers that have no form of this case.
    absent_peers: tuple[str, ...] = ()
    # For contenders whose call has phases, what measures each of them.
    phase_seconds: Mapping[str, Callable[[], Mapping[str, float]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Suite:
    """One table of the report."""

    # The family's name, a hyphen and any more words.
    name: str
    title: str
    metric: Metric
    # Set up one at a time, because a single case can hold gigabytes.
    cases: Mapping[str, Callable[[torch.device], Trial]]
    targets: tuple[Target, ...]
    device_type: str = "cuda"
    charted: bool = False
    # Its cases are whole training steps, and its peers the best that a user could run instead.
    is_headline: bool = False
    # The quantity that the cases vary, if each is named by its value. Such a suite charts as lines.
    swept: str | None = None
    # For the cases that have a `torch.compile` peer.
    precompiles: Mapping[str, Precompile] = field(default_factory=dict)


class Named(Protocol):
    @property
    def name(self) -> str: ...


AnyWorkload = TypeVar("AnyWorkload", bound=Named)
Result = TypeVar("Result")


def cases_of(
    set_up: Callable[[AnyWorkload, torch.device], Result], workloads: Iterable[AnyWorkload]
) -> dict[str, Callable[[torch.device], Result]]:
    """A case for each workload, under its name."""
    return {workload.name: partial(set_up, workload) for workload in workloads}
