"""Results as tables, for a terminal or for the docs."""

from collections.abc import Callable, Sequence

from benchmarks.results import Results, SuiteResult
from benchmarks.scores import geometric_mean, ratio, share_of_floor, verdict
from benchmarks.suite import OURS, Metric, Scope, Target

# A heading, a cell for each case, and the geometric mean.
Column = list[str]


def as_text(results: Results) -> str:
    return _report(results, _aligned_table)


def as_markdown(results: Results) -> str:
    return _report(results, _markdown_table)


def _report(results: Results, table: Callable[[str, Sequence[Column]], str]) -> str:
    setting = f"{results.setting}, {results.cpu_threads} CPU threads."
    if results.bandwidth_tb_per_s is not None:
        setting += f" Floors are at {results.bandwidth_tb_per_s:.2f} TB/s."
    blocks = [setting]
    for suite in results.suites:
        heading = f"{suite.title}: {suite.metric.value} in {suite.metric.unit}"
        blocks += [table(heading, _columns(suite)), "\n".join(_notes(suite))]
        if suite.breakdowns:
            blocks.append(table(f"{suite.title}: phases in µs", _phase_columns(suite)))
    return "\n\n".join(block for block in blocks if block)


def _columns(suite: SuiteResult) -> list[Column]:
    cases = suite.cases
    has_floor = any(case.floor_us is not None for case in cases)
    columns = [["case", *(case.name for case in cases), "geometric mean"]]
    if has_floor:
        columns.append(["floor", *(_cell(case.floor_us, "{:.1f}") for case in cases), ""])
    for name in suite.contenders:
        cells = (
            "failed" if name in case.errors else _cell(case.figures.get(name), "{:.1f}")
            for case in cases
        )
        columns.append([name, *cells, ""])
    # Workspace is often zero, where ratios say nothing.
    has_ratios = OURS in suite.contenders and suite.metric is not Metric.WORKSPACE
    if has_ratios:
        columns += [
            _averaged(f"vs {peer}", [ratio(case, [peer]) for case in cases], "{:.2f}x")
            for peer in suite.contenders
            if peer != OURS
        ]
    if has_ratios and has_floor:
        columns.append(_averaged("of floor", [share_of_floor(case) for case in cases], "{:.0%}"))
    return columns if has_ratios and len(cases) > 1 else [column[:-1] for column in columns]


def _phase_columns(suite: SuiteResult) -> list[Column]:
    calls = suite.breakdowns.values()
    return [["case", *suite.breakdowns]] + [
        [phase, *(f"{call[phase]:.1f}" for call in calls)] for phase in next(iter(calls))
    ]


def _averaged(heading: str, values: Sequence[float | None], form: str) -> Column:
    return [heading, *(_cell(value, form) for value in (*values, geometric_mean(values)))]


def _cell(value: float | None, form: str) -> str:
    return "" if value is None else form.format(value)


def _notes(suite: SuiteResult) -> list[str]:
    verdicts = [
        f"- {_describe(target, suite.metric)}: {verdict(suite, target)}" for target in suite.targets
    ]
    failures = [
        f"- {name} failed at {case.name}: {error}"
        for case in suite.cases
        for name, error in case.errors.items()
    ]
    checks = [f"- {case.name}: {case.note}" for case in suite.cases if case.note]
    return verdicts + checks + failures


def _describe(target: Target, metric: Metric) -> str:
    peers = ("the best of " if len(target.peers) > 1 else "") + ", ".join(target.peers)
    allowances = "".join(
        f", or {name} within {amount:g} {metric.unit}" for name, amount in target.allowances.items()
    )
    if target.allowance:
        allowances += f", or within {target.allowance:g} {metric.unit}"
    scope = target.only_at or target.scope.value
    if target.scope is not Scope.NO_CASE_ABOVE:
        scope += " at least"
    return f"Target, {scope} {target.ratio:.3g}x against {peers}{allowances}"


def _aligned_table(heading: str, columns: Sequence[Column]) -> str:
    names, *figures = columns
    padded = [[cell.ljust(max(map(len, names))) for cell in names]]
    padded += [[cell.rjust(max(map(len, column))) for cell in column] for column in figures]
    return "\n".join([heading, *("  ".join(row).rstrip() for row in zip(*padded, strict=True))])


def _markdown_table(heading: str, columns: Sequence[Column]) -> str:
    header, *body = zip(*columns, strict=True)
    alignment = ("---", *["---:"] * (len(columns) - 1))
    rows = (f"| {' | '.join(row)} |" for row in (header, alignment, *body))
    return "\n".join([f"### {heading}", "", *rows])
