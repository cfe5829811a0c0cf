"""Ratios, their means and the verdict on each target."""

import math
import statistics
from collections.abc import Iterable, Sequence

from benchmarks.results import CaseResult, SuiteResult
from benchmarks.suite import OURS, Scope, Target


def ratio(case: CaseResult, peers: Sequence[str]) -> float | None:
    """The best peer's figure over ours, or None unless all that the case has were measured."""
    present = _peers_of(case, peers)
    if not present or any(name not in case.figures for name in (OURS, *present)):
        return None
    ours = case.figures[OURS]
    return min(case.figures[peer] for peer in present) / ours if ours else math.inf


def share_of_floor(case: CaseResult, contender: str = OURS) -> float | None:
    if case.floor_us is None or contender not in case.figures:
        return None
    return case.floor_us / case.figures[contender]


def geometric_mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are present."""
    present = [value for value in values if value is not None]
    return statistics.geometric_mean(present) if present else None


def verdict(suite: SuiteResult, target: Target) -> str:
    """Whether the target is met. A run that lacks some cases says so."""
    ratios = {
        case.name: value
        for case in suite.cases
        if target.only_at in (None, case.name) and (value := ratio(case, target.peers)) is not None
    }
    if not ratios:
        return "not measured"
    if target.scope is Scope.GEOMETRIC_MEAN:
        reached = statistics.geometric_mean(ratios.values())
        is_met = reached >= target.ratio
        evidence = f"{reached:.2f}x"
    elif target.scope is Scope.NO_CASE_ABOVE:
        highest = max(ratios, key=ratios.__getitem__)
        is_met = ratios[highest] <= target.ratio
        evidence = f"highest {ratios[highest]:.2f}x at {highest}"
    else:
        short = [
            case.name for case in suite.cases if case.name in ratios and _falls_short(case, target)
        ]
        is_met = not short
        worst = min(short or ratios, key=ratios.__getitem__)
        evidence = f"lowest {ratios[worst]:.2f}x at {worst}"
        if len(short) > 1:
            evidence += f"; {len(short)} cases fall short"
    outcome = "met" if is_met else "MISSED"
    if target.only_at is None and len(ratios) < suite.declared_cases:
        outcome += f" on {len(ratios)} of {suite.declared_cases} cases"
    return f"{outcome} ({evidence})"


def _peers_of(case: CaseResult, peers: Sequence[str]) -> list[str]:
    return [peer for peer in peers if peer not in case.absent_peers]


def _falls_short(case: CaseResult, target: Target) -> bool:
    ours = case.figures[OURS]
    best = min(case.figures[peer] for peer in _peers_of(case, target.peers))
    if (allowed := target.allowances.get(case.name, target.allowance)) and ours <= best + allowed:
        return False
    return ours * target.ratio > best
