"""What every driver takes and gives."""

from typing import Protocol

from orchard_core.errors import OrchardError

Values = dict[str, float]  # Keyed by the field names of `orchard_core.wire.Reading`.


class SensorError(OrchardError):
    """The sensor gave nothing that can be believed. The next read tries afresh."""


class Timer(Protocol):
    def uptime_s(self) -> float:
        """Seconds since the computer was powered. Never steps."""

    def sleep(self, seconds: float) -> None: ...


class Sensor(Protocol):
    @property
    def identity(self) -> str:
        """Names the part last read: where it can, this very chip and not its replacement."""

    def read(self) -> Values:
        """Measure, or raise SensorError."""
