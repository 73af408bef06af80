"""A limit on an actor's time."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_AGAIN = 0.05  # seconds, for an actor that swallows the first interruption


class OutOfTime(BaseException):
    """Not an Exception, so that an actor does not catch it."""


@contextmanager
def time_limit(seconds: float | None) -> Iterator[Callable[[], None]]:
    """Gives a function that raises once the time is up.

    Where signals allow, a stuck actor is interrupted too.
    """
    ends = time.monotonic() + (seconds or math.inf)

    def check(*_: object) -> None:
        if time.monotonic() >= ends:
            raise OutOfTime

    if not (
        seconds and hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    ):
        yield check
        return
    before = signal.signal(signal.SIGALRM, check)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds + 0.001, _AGAIN)
        yield check
    finally:
        ends = math.inf
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
