"""The node's clocks. A Pi has no battery: it boots at an old time, and jumps when NTP answers."""

import ctypes
import secrets
import time
from pathlib import Path
from typing import Protocol

from orchard_sensors.base import Timer

KERNEL_BOOT_FILE = Path("/proc/sys/kernel/random/boot_id")
TIMEX_BYTES = 512  # More than `struct timex` takes on any platform.
TIME_ERROR = 5  # What adjtimex(2) returns for a clock that is not synchronised.


class Clock(Timer, Protocol):
    kernel_boot: str  # Uptimes can be compared only within one.

    def unix_s(self) -> float:
        """The wall clock, right or wrong."""

    def is_set(self) -> bool:
        """Whether the wall clock is known to be right at this moment."""


class SystemClock:
    """With `trusted`, the wall clock counts as set without asking the kernel."""

    def __init__(self, *, trusted: bool) -> None:
        self._trusted = trusted
        self.kernel_boot = (
            KERNEL_BOOT_FILE.read_text()[:8] if KERNEL_BOOT_FILE.exists() else secrets.token_hex(4)
        )

    def uptime_s(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def unix_s(self) -> float:
        return time.time()

    def is_set(self) -> bool:
        if self._trusted:
            return True
        query = ctypes.create_string_buffer(TIMEX_BYTES)  # All zero: read, change nothing.
        return 0 <= int(ctypes.CDLL(None).adjtimex(query)) < TIME_ERROR


class SimulatedClock:
    """Moves only when told to, and sleeps in no time."""

    def __init__(self, unix_s: float = 0.0, *, is_set: bool = True) -> None:
        self.kernel_boot = secrets.token_hex(4)
        self._uptime_s = 0.0
        self.step_to(unix_s, is_set=is_set)

    def step_to(self, unix_s: float, *, is_set: bool = True) -> None:
        self._booted_at_s = unix_s - self._uptime_s
        self._is_set = is_set

    def uptime_s(self) -> float:
        return self._uptime_s

    def sleep(self, seconds: float) -> None:
        self._uptime_s += seconds

    def unix_s(self) -> float:
        return self._booted_at_s + self._uptime_s

    def is_set(self) -> bool:
        return self._is_set
