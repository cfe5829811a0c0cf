"""Measures gpuops and its peers, prints tables, and writes the figures as JSON and as charts."""

import argparse
import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path

import torch

from benchmarks.families import family_names, suites_of
from benchmarks.results import Results, SuiteResult, load
from benchmarks.runner import Selection, run
from benchmarks.scores import ratio
from benchmarks.suite import EAGER, OURS
from benchmarks.tables import as_markdown, as_text


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 1 if gpuops failed or gave a wrong result. A missed target is only reported."""
    parser = _parser()
    options = parser.parse_args(argv)
    results = _load(parser, options.load) if options.load else _measure(parser, options)
    print(as_markdown(results) if options.markdown else as_text(results))
    if options.charts:
        _draw_charts(results, options.charts, options.chart_format)
    return int(any(OURS in case.errors for suite in results.suites for case in suite.cases))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "families", nargs="*", metavar="family", help=f"{', '.join(family_names())} (default: all)"
    )
    for kind, example in [
        ("suites", "embedding-backward"),
        ("cases", "'gpt2-*' odd-width"),
        ("contenders", "gpuops eager"),
    ]:
        parser.add_argument(
            f"--{kind}", nargs="+", default=["*"], metavar="PATTERN", help=f"for example {example}"
        )
    parser.add_argument(
        "--device", choices=["cuda", "cpu"], help="whose suites to run (default: cuda if present)"
    )
    parser.add_argument("--seed", type=int, help="draws other cases for the survey")
    parser.add_argument(
        "--bandwidth",
        type=float,
        metavar="TB/s",
        help="for the floors (default: the card's listed figure, or else measured)",
    )
    parser.add_argument(
        "--json",
        type=Path,
        default=Path("build/benchmarks/results.json"),
        help="where to write the figures (default: %(default)s)",
    )
    parser.add_argument(
        "--charts",
        type=Path,
        default=Path("build/benchmarks"),
        metavar="FOLDER",
        help="where to draw each family's charts (default: %(default)s)",
    )
    parser.add_argument("--chart-format", choices=["png", "svg"], default="png")
    parser.add_argument("--no-chart", dest="charts", action="store_const", const=None)
    parser.add_argument("--markdown", action="store_true", help="print the tables as Markdown")
    parser.add_argument(
        "--load", type=Path, metavar="JSON", help="report a saved run instead of measuring"
    )
    return parser


def _load(parser: argparse.ArgumentParser, path: Path) -> Results:
    try:
        return load(path)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot read results from {path}: {error}")


def _measure(parser: argparse.ArgumentParser, options: argparse.Namespace) -> Results:
    known = family_names()
    if unknown := [family for family in options.families if family not in known]:
        parser.error(f"no family named {', '.join(unknown)}; choose from {', '.join(known)}")
    has_gpu = torch.cuda.is_available()
    device = torch.device(options.device or ("cuda" if has_gpu else "cpu"))
    if device.type == "cuda" and not has_gpu:
        parser.error("PyTorch sees no GPU; --device cpu runs the CPU suites")

    suites = [
        suite
        for family in options.families or known
        for suite in suites_of(family, options.seed)
        if suite.device_type == device.type
    ]
    selection = Selection(options.suites, options.cases, options.contenders)
    if not any(selection.cases_of(suite) for suite in suites):
        listing = "".join(f"\n  {suite.name}: {', '.join(suite.cases)}" for suite in suites)
        parser.error(f"no case matches; the {device.type} suites and their cases are:{listing}")
    results = run(suites, selection, device, options.json, options.bandwidth)
    print(f"Wrote {options.json}", file=sys.stderr)
    return results


def _draw_charts(results: Results, folder: Path, suffix: str) -> None:
    """One file for each family, others for its sweeps and its phases, and one of whole steps."""
    charts: dict[str, list[SuiteResult]] = {}
    for suite in results.suites:
        is_survey = suite.family == "survey"
        if (suite.charted or is_survey) and any(ratio(case, [EAGER]) for case in suite.cases):
            stem = f"{suite.family}-sweeps" if suite.swept else suite.family
            charts.setdefault(stem, []).append(suite)
        if suite.breakdowns:
            charts.setdefault(f"{suite.family}-phases", []).append(suite)
        if suite.is_headline and any(ratio(case, suite.peers) for case in suite.cases):
            charts.setdefault("steps", []).append(suite)
    if not charts:
        return
    if importlib.util.find_spec("matplotlib") is None:
        print("No charts: install matplotlib, then draw them with --load.", file=sys.stderr)
        return
    from benchmarks import chart  # Here, as matplotlib is optional.

    folder.mkdir(parents=True, exist_ok=True)
    painters = {
        "sweeps": chart.draw_sweeps,
        "phases": chart.draw_phases,
        "survey": chart.draw_survey,
        "steps": chart.draw_steps,
    }
    for stem, suites in charts.items():
        path = folder / f"{stem}.{suffix}"
        draw = painters.get(stem.rpartition("-")[2], chart.draw_speedups)
        draw(results, suites).savefig(path, dpi=130)
        print(f"Wrote {path}", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
