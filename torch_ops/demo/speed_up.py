"""Decide whether a difference in time stands out from the noise."""

import statistics
from collections.abc import Sequence

# Over this many rounds, chance puts three quarters of them on one side about once in 200 runs.
MIN_ROUNDS = 30


def describe_speed_up(stock: Sequence[float], patched: Sequence[float]) -> list[str]:
    """The report's cells for the verdict and the range, from both models' time in each round."""
    if len(stock) < MIN_ROUNDS:
        return ["too few steps"]
    # Times are compared within a round, so a busy spell that slows both models cancels out.
    ratios = [before / after for before, after in zip(stock, patched, strict=True)]
    low, median, high = (round(quartile, 2) for quartile in statistics.quantiles(ratios, n=4))
    verdict = "within noise" if low <= 1 <= high else f"{median:.2f}x"
    return [verdict, f"{low:.2f} to {high:.2f}"]
