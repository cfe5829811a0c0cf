"""The operator families. A module placed here that defines `SUITES` joins the benchmark."""

import importlib
import pkgutil
from collections.abc import Sequence

from benchmarks.suite import Suite


def family_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def suites_of(family: str, seed: int | None = None) -> Sequence[Suite]:
    """`seed` is for a family that draws its cases, and so also defines `suites_for`."""
    # Imported on demand, so that saved results can be shown without a built library.
    module = importlib.import_module(f"{__name__}.{family}")
    is_drawn = seed is not None and hasattr(module, "suites_for")
    suites: Sequence[Suite] = module.suites_for(seed) if is_drawn else module.SUITES
    return suites
