"""Making many cases from a few, and running one test on all of them."""

import contextlib
import dataclasses
import itertools
import math

_FAILURES_SHOWN = 8


def varied(cases, **choices):
    """Each case, a dataclass, with every combination of `choices`."""
    return [
        dataclasses.replace(case, **dict(zip(choices, chosen, strict=True)))
        for case in cases
        for chosen in itertools.product(*choices.values())
    ]


@contextlib.contextmanager
def naming(case):
    try:
        yield
    except AssertionError as error:
        raise AssertionError(f"{case}: {error}") from None


def assert_each(cases, test, describe=str):
    """Run `test` on all of `cases`, then report some that failed."""
    __tracebackhide__ = True
    assert cases
    failures = []
    for case in cases:
        try:
            test(case)
        except AssertionError as error:
            failures.append((case, " ".join(str(error).split())[:300]))
        except RuntimeError as error:  # After a device fault, every later case would fail too.
            raise AssertionError(f"{case} raised {error}") from error
    if failures:
        shown = failures[:: math.ceil(len(failures) / _FAILURES_SHOWN)]
        report = "".join(f"\n{describe(case)}: {error}" for case, error in shown)
        raise AssertionError(f"{len(failures)} of {len(cases)} cases failed, such as{report}")
