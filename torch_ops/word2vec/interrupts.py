"""End a command quietly on a signal, once its drafts have been removed."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


class _Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def quiet_interrupts() -> Iterator[None]:
    """Unwind the block on Ctrl-C, SIGTERM, a hang-up or a closed pipe, and die of that signal."""
    if threading.current_thread() is not threading.main_thread():  # It alone may take signals.
        yield
        return

    def unwind(number: int, _frame: object) -> NoReturn:
        for other in handlers:  # A second Ctrl-C must not cut the cleaning short.
            signal.signal(other, signal.SIG_IGN)
        raise _Interrupted(number)

    handlers = {
        number: signal.getsignal(number)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) != signal.SIG_IGN  # as under nohup
    }
    try:
        for number in handlers:
            signal.signal(number, unwind)
        yield
    except _Interrupted as interruption:
        _die_of(interruption.number)
    except BrokenPipeError:
        _die_of(signal.SIGPIPE)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _die_of(number: int) -> NoReturn:
    # After an ordinary exit, a shell's loop would go on to its next command.
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    raise SystemExit(128 + number)  # A container's first process outlives the signal.
