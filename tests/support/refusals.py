"""A bad call is named, and writes nothing."""

import contextlib

import pytest

from support.compare import assert_same_bits


@contextlib.contextmanager
def refused(case, op, words, written, error=RuntimeError):
    before = [x.clone() for x in written]
    try:
        yield
    except error as raised:
        message = str(raised)
    else:
        pytest.fail(f"{case} was accepted")
    assert all(word in message for word in [op, *words]), f"{case}: {message}"
    for tensor, original in zip(written, before, strict=True):
        assert_same_bits(tensor, original)
