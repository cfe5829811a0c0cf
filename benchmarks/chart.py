"""The charts: speed relative to eager PyTorch, sweeps and phases, with a panel for each suite."""

import itertools
import math
import string
from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator, PercentFormatter

from benchmarks.results import CaseResult, Results, SuiteResult
from benchmarks.scores import geometric_mean, ratio, share_of_floor
from benchmarks.suite import EAGER, OURS

PANELS_PER_ROW = 3
LABELLED_CASES = 10
OUR_COLOUR = "#0b62c4"
FLOOR = "memory floor"
# Colour and marker. The shapes tell peers apart where the colours do not.
PEER_STYLES = (("#e08a00", "^"), ("#2a9d78", "s"), ("#b3599b", "D"), ("#7a6a58", "v"))
PHASE_COLOURS = ("#7fb2e8", "0.8", OUR_COLOUR, "#e08a00")


def draw_speedups(results: Results, suites: Sequence[SuiteResult]) -> Figure:
    """Every contender's speed relative to eager PyTorch, a row for each case."""
    columns = min(len(suites), PANELS_PER_ROW)
    rows = math.ceil(len(suites) / columns)
    panel_height = 1.3 + 0.27 * max(len(suite.cases) for suite in suites)
    figure = Figure(
        figsize=(max(4.4 * columns, 7), panel_height * rows + 0.6), layout="constrained"
    )

    names = dict.fromkeys(name for suite in suites for name in suite.contenders)
    peers = [name for name in names if name not in (OURS, EAGER)]
    styles = dict(zip(peers, itertools.cycle(PEER_STYLES)))
    legend: dict[str, Artist] = {}
    for position, suite in enumerate(suites, start=1):
        axes = figure.add_subplot(rows, columns, position)
        _draw_points(axes, suite, styles)
        _label(axes, suite)
        handles, labels = axes.get_legend_handles_labels()
        legend.update(zip(labels, handles, strict=True))

    figure.suptitle(f"Speed relative to eager PyTorch ({results.setting})", fontsize=11)
    figure.legend(
        legend.values(), legend.keys(), loc="outside lower center", ncols=len(legend), frameon=False
    )
    return figure


def draw_sweeps(results: Results, suites: Sequence[SuiteResult]) -> Figure:
    """Every contender's share of the floor, as a line over the swept quantity."""
    figure = Figure(figsize=(9, 3 * len(suites) + 0.5), layout="constrained")
    for position, suite in enumerate(suites, start=1):
        axes = figure.add_subplot(len(suites), 1, position)
        _draw_lines(axes, suite)
        _label_sweep(axes, suite)
    figure.suptitle(f"Share of the {FLOOR} ({results.setting})", fontsize=11)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure


def draw_phases(results: Results, suites: Sequence[SuiteResult]) -> Figure:
    """Where a call's time goes: a panel for each case, and a stacked bar for each contender."""
    panels = [(suite, case) for suite in suites for case in suite.cases if case.phases_us]
    figure = Figure(figsize=(9, 1.4 * len(panels) + 0.8), layout="constrained")
    for position, (suite, case) in enumerate(panels, start=1):
        axes = figure.add_subplot(len(panels), 1, position)
        _draw_stacks(axes, case)
        axes.set_title(f"{suite.title}: {case.name}", fontsize=10)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda us, _: f"{us / 1e3:g} ms"))
        _lighten(axes)
    figure.suptitle(f"Where the time goes ({results.setting})", fontsize=11)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure


def draw_survey(results: Results, suites: Sequence[SuiteResult]) -> Figure:
    """Every case's speed relative to eager PyTorch over its size, with a key to the worst."""
    points = [
        (case.floor_us * (results.bandwidth_tb_per_s or 0), speedup, case)
        for suite in suites
        for case in suite.cases
        if case.floor_us and (speedup := ratio(case, [EAGER]))
    ]
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    axes, key = figure.subplots(2, height_ratios=(5, 2))
    megabytes, speedups, _ = zip(*points, strict=True)
    colours = [OUR_COLOUR if speedup >= 0.9 else PEER_STYLES[0][0] for speedup in speedups]
    axes.scatter(megabytes, speedups, s=16, color=colours, alpha=0.8)
    axes.axhline(1, color="0.35", linewidth=1)
    lines = []
    worst = sorted(points, key=lambda point: point[1])[:LABELLED_CASES]
    for label, (size, speedup, case) in zip(string.ascii_uppercase, worst, strict=False):
        axes.annotate(
            label, (size, speedup), xytext=(4, -3), textcoords="offset points", fontsize=8
        )
        lines.append(f"{label}  {speedup:.2f}x  {case.name}: {case.note}"[:150])
    key.text(0, 1, "\n".join(lines), fontsize=8, verticalalignment="top", linespacing=1.5)
    key.set_axis_off()
    axes.set(xscale="log", yscale="log", xlabel="MB that must move")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
    _lighten(axes)
    title = f"Speed relative to eager PyTorch in {len(points)} random calls ({results.setting})"
    figure.suptitle(title, fontsize=11)
    return figure


def draw_steps(results: Results, suites: Sequence[SuiteResult]) -> Figure:
    """The speed of whole steps relative to the fastest peer of each, a panel for each suite."""
    heights = [len(suite.cases) for suite in suites]
    figure = Figure(figsize=(8, 0.3 * sum(heights) + 0.5 * len(suites) + 0.6), layout="constrained")
    panels = figure.subplots(len(suites), sharex=True, squeeze=False, height_ratios=heights)
    for [axes], suite in zip(panels, suites, strict=True):
        speedups = {case.name: ratio(case, suite.peers) or math.nan for case in suite.cases}
        colours = [OUR_COLOUR if value >= 1 else PEER_STYLES[0][0] for value in speedups.values()]
        bars = axes.barh(list(speedups), list(speedups.values()), height=0.7, color=colours)
        axes.bar_label(bars, fmt="%.2fx", padding=4, fontsize=9)
        axes.axvline(1, color="0.35", linewidth=1)
        axes.invert_yaxis()
        axes.margins(x=0.1)
        axes.set_title(f"{suite.title}; against {', '.join(suite.peers)}", fontsize=10, loc="left")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
        _lighten(axes)
    figure.suptitle(f"Speed relative to the best alternative ({results.setting})", fontsize=10)
    return figure


def _draw_stacks(axes: Axes, case: CaseResult) -> None:
    names, calls = list(case.phases_us), list(case.phases_us.values())
    ends = [0.0] * len(calls)
    for phase, colour in zip(calls[0], itertools.cycle(PHASE_COLOURS)):
        times = [call[phase] for call in calls]
        axes.barh(names, times, left=ends, height=0.7, color=colour, label=phase)
        ends = [end + time for end, time in zip(ends, times, strict=True)]


def _draw_lines(axes: Axes, suite: SuiteResult) -> None:
    values = [float(case.name) for case in suite.cases]
    peer_styles = itertools.cycle(PEER_STYLES)
    for name in suite.contenders:
        colour, marker = (OUR_COLOUR, "o") if name == OURS else next(peer_styles)
        shares = [share_of_floor(case, name) or math.nan for case in suite.cases]
        axes.plot(values, shares, color=colour, marker=marker, markersize=3.5, label=name)
    axes.axhline(1, color="0.6", linewidth=1, label=FLOOR)


def _label_sweep(axes: Axes, suite: SuiteResult) -> None:
    axes.set_title(suite.title, fontsize=10)
    axes.set_xlabel(suite.swept or "", fontsize=9)
    axes.set_xscale("log", base=4)
    axes.xaxis.set_major_locator(LogLocator(base=4, numticks=16))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
    axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
    axes.set_ylim(bottom=0)
    _lighten(axes)


def _draw_points(axes: Axes, suite: SuiteResult, styles: dict[str, tuple[str, str]]) -> None:
    rows = range(len(suite.cases))
    ours = _speedups(suite, OURS)
    axes.hlines(rows, 1, ours, color=OUR_COLOUR, alpha=0.3, linewidth=3)
    axes.scatter(ours, rows, s=42, color=OUR_COLOUR, label=OURS, zorder=4)
    for peer, (colour, marker) in styles.items():
        if peer in suite.contenders:
            speedups = _speedups(suite, peer)
            axes.scatter(speedups, rows, s=24, color=colour, marker=marker, label=peer, zorder=3)
    axes.axvline(1, color="0.35", linewidth=1, label=EAGER)
    axes.scatter(_speedups(suite, FLOOR), rows, s=90, color="0.6", marker="|", label=FLOOR)
    # In the margin, where no marker can cover them.
    for row, speedup in enumerate(ours):
        if not math.isnan(speedup):
            axes.text(
                1.02,
                row,
                f"{speedup:.1f}x",
                transform=axes.get_yaxis_transform(),
                color=OUR_COLOUR,
                fontsize=9,
                verticalalignment="center",
            )


def _label(axes: Axes, suite: SuiteResult) -> None:
    mean = geometric_mean(ratio(case, [EAGER]) for case in suite.cases)
    axes.set_title(f"{suite.title}\n{mean:.1f}x eager, geometric mean", fontsize=10)
    axes.set_xscale("log")
    left, right = axes.get_xlim()
    is_crowded = right > 100 * left
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if is_crowded else (1, 2, 5)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, 0.8), max(high, 2.2))  # Always at least two ticks.
    axes.set_yticks(range(len(suite.cases)), [case.name for case in suite.cases])
    axes.set_ylim(len(suite.cases) - 0.5, -0.5)
    _lighten(axes)


def _lighten(axes: Axes) -> None:
    axes.tick_params(labelsize=8.5, length=0)
    axes.grid(color="0.93")
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)


def _speedups(suite: SuiteResult, name: str) -> list[float]:
    """Eager's time over `name`'s; NaN, which matplotlib skips, where either is missing."""
    return [
        case.figures.get(EAGER, math.nan)
        / ((case.floor_us if name == FLOOR else case.figures.get(name)) or math.nan)
        for case in suite.cases
    ]
