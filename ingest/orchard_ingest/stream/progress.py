"""Whether a hop gets its work done, which is more than whether it is connected."""

import logging
import time

STALLED_AFTER_S = 30.0
CHECK_EVERY_S = 5.0  # An idle hop proves this often that it could work.
RETRY_AFTER_S = 0.5

log = logging.getLogger(__name__)


class Progress:
    """Logs one line when a problem begins or changes, and one when it ends."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.failures = 0
        self._failure: str | None = None
        self._started = False
        self._succeeded_at = time.monotonic()

    def succeeded(self) -> None:
        self._succeeded_at = time.monotonic()
        self._started = True
        if self._failure:
            self._failure = None
            log.warning("%s works again.", self.name)

    def failed(self, reason: object) -> None:
        self.failures += 1
        if str(reason) != self._failure:
            self._failure = str(reason)
            log.warning("%s Trying again.", self._failure)

    @property
    def idle_s(self) -> float:
        return time.monotonic() - self._succeeded_at

    @property
    def needs_check(self) -> bool:
        return self.problem is not None or self.idle_s > CHECK_EVERY_S

    @property
    def starting(self) -> bool:
        return not (self._started or self._failure)

    @property
    def problem(self) -> str | None:
        if self._failure:
            return self._failure
        if self.idle_s > STALLED_AFTER_S:
            return f"{self.name} has made no progress for {self.idle_s:.0f} s."
        return None if self._started else f"{self.name} is starting."
