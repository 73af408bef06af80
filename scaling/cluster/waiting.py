"""How long work waits for nodes, and what is said meanwhile."""

import logging
import math
import time
from collections.abc import Callable

from scaling.errors import InputError

logger = logging.getLogger(__name__)

_BETWEEN_REMINDERS = 60.0
_START_UP_SECONDS = 30.0
_LONGEST_LAUNCH = 3600.0  # a node that a cloud has no room for can be pending for ever


class Wait:
    """A time in which nothing is worked on. It may last `limit` seconds after the last node was starting."""

    def __init__(self, limit: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._limit, self._clock = limit, clock
        self._reminded, self._said_starting = -math.inf, False
        self.reset()

    def reset(self) -> None:
        self._began = self._last_starting = self._clock()

    def for_room(self, reason: str) -> None:
        """The nodes would hold the work, but others use them."""
        if self._clock() - self._began > _START_UP_SECONDS:
            self._remind(f"Waiting, since {reason}.")

    def for_nodes(self, reason: str, starting: int) -> None:
        now = self._clock()
        if starting and now - self._began < _LONGEST_LAUNCH:
            if not self._said_starting:
                self._reminded, self._said_starting = -math.inf, True
            self._last_starting = now
            nodes = "1 node that is" if starting == 1 else f"{starting} nodes that are"
            self._remind(f"Waiting for {nodes} starting, since {reason}.")
        elif (left := self._limit - (now - self._last_starting)) > 0:
            self._remind(f"Waiting up to {left:.0f} s, since {reason}.")
        else:
            cure = (
                "See why the autoscaler's nodes do not start," if starting else "Add nodes or ask for less,"
            )
            raise InputError(
                f"Gave up after {now - self._began:.0f} s, since {reason}. Finished runs are kept. {cure} "
                "and run the same command again."
            )

    def _remind(self, message: str) -> None:
        if self._clock() - self._reminded > _BETWEEN_REMINDERS:
            self._reminded = self._clock()
            logger.warning(message)
