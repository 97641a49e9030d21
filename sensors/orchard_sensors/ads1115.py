"""Voltages from a Texas Instruments ADS1115."""

from dataclasses import dataclass

from orchard_sensors.base import SensorError, Timer
from orchard_sensors.buses import I2CBus

DEFAULT_ADDRESS = 0x48
RESULT, CONFIG = 0, 1
READY = 0x8000  # Written, this bit starts a conversion.
SINGLE_SHOT_AIN0 = 0xC383  # Against ground, ±4.096 V, 128 samples a second.
CHANNEL_SHIFT = 12
VOLTS_PER_COUNT = 125e-6
CONVERSION_S = 0.009
CONVERSION_WAITS = 10


@dataclass(frozen=True)
class AnalogInput:
    """One of the converter's four inputs."""

    bus: I2CBus
    timer: Timer
    address: int
    channel: int

    def __str__(self) -> str:
        return f"A{self.channel} of the ADS1115 at {self.address:#x}"

    def read_volts(self) -> float:
        try:
            return self._convert() * VOLTS_PER_COUNT
        except OSError:
            raise self._fault("does not answer") from None

    def _convert(self) -> int:
        config = SINGLE_SHOT_AIN0 | self.channel << CHANNEL_SHIFT
        self.bus.write(self.address, CONFIG, config.to_bytes(2, "big"))
        for _ in range(CONVERSION_WAITS):
            self.timer.sleep(CONVERSION_S)
            if self._read_config() & READY:
                break
        else:
            raise self._fault("never finished converting")
        result = self.bus.read(self.address, RESULT, 2)
        if result != self.bus.read(self.address, RESULT, 2):  # I2C has no checksum.
            raise self._fault("gave two answers for one conversion")
        if self._read_config() != config:  # The result may be another input's.
            raise self._fault("reset, or was used by another program, while converting")
        return int.from_bytes(result, "big", signed=True)

    def _read_config(self) -> int:
        return int.from_bytes(self.bus.read(self.address, CONFIG, 2), "big")

    def _fault(self, what: str) -> SensorError:
        return SensorError(f"The ADS1115 at {self.address:#x} {what}. Check its power and wires.")
