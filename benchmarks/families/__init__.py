"""The operator families. A module placed here that defines `SUITES` joins the benchmark."""

import importlib
import pkgutil
from collections.abc import Sequence

from benchmarks.suite import Suite


def family_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def suites_of(family: str) -> Sequence[Suite]:
    # Imported on demand, so that saved results can be shown without a built library.
    suites: Sequence[Suite] = importlib.import_module(f"{__name__}.{family}").SUITES
    return suites
