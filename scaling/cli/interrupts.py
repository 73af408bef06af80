"""Ctrl-C and `kill` always stop a command.

Each arrives as an exception in whatever code is running. Python discards one that is raised in a finaliser
or a callback of the garbage collector, and Ray and JAX run those all the time.
"""

import os
import signal
import sys
import threading

_DELAY = 0.1  # seconds; sent at once, it would arrive inside the hook and be discarded again


def resend_discarded_signals() -> None:
    report = sys.unraisablehook

    def hook(discarded: "sys.UnraisableHookArgs") -> None:
        if not (number := _signal_behind(discarded.exc_value)):
            report(discarded)
            return
        again = threading.Timer(_DELAY, os.kill, (os.getpid(), number))
        again.daemon = True
        again.start()

    sys.unraisablehook = hook


def _signal_behind(error: BaseException | None) -> signal.Signals | None:
    if isinstance(error, KeyboardInterrupt):
        return signal.SIGINT
    if isinstance(error, SystemExit) and error.code == signal.SIGTERM:  # from Ray's handler
        return signal.SIGTERM
    return None
