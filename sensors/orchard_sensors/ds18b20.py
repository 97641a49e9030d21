"""Soil temperature from a DS18B20, through the kernel's 1-Wire files."""

import os
from pathlib import Path

from orchard_sensors.base import SensorError, Values

# Otherwise the import runs modprobe, and raises off a Pi. The w1-gpio overlay loads the modules.
os.environ["W1THERMSENSOR_NO_KERNEL_MODULE"] = "1"

import w1thermsensor

FAMILY_PREFIX = "28-"
SOIL_RANGE_C = (-40, 70)  # Failed conversions pass the CRC as 127.94, -109.94 or -127.
AGREEMENT_C = 0.5
MOST_CONVERSIONS = 3
CHECK_WIRES = "Check its wires and the 4.7 kΩ pull-up."


class _Probe(w1thermsensor.W1ThermSensor):
    def __init__(self, devices: Path, rom_id: str) -> None:
        self.BASE_DIRECTORY = devices
        super().__init__(w1thermsensor.Sensor.DS18B20, rom_id.removeprefix(FAMILY_PREFIX))


class SoilSensor:
    """Without a `rom_id` it takes the only probe on the wire, or that probe's replacement."""

    def __init__(self, devices: Path, rom_id: str | None = None) -> None:
        self._devices = devices
        self._wanted = rom_id and FAMILY_PREFIX + rom_id.lower().removeprefix(FAMILY_PREFIX)
        self._bound = ""
        self._bystanders: set[str] = set()
        self._probe: _Probe | None = None
        self._last_c: float | None = None

    @property
    def identity(self) -> str:
        return f"DS18B20 {self._bound}"

    def read(self) -> Values:
        """A value counts once it agrees with the one before: clones power up at 25.0 °C."""
        previous_c, self._last_c = self._last_c, None
        if (rom_id := self._choose()) != self._bound:
            self._bound, self._probe, previous_c = rom_id, None, None
        for _ in range(MOST_CONVERSIONS):
            temp_c = self._convert()
            if previous_c is not None and abs(temp_c - previous_c) <= AGREEMENT_C:
                self._last_c = temp_c
                return {"soil_temp_c": temp_c}
            previous_c = temp_c
        raise self._fault("jumps from one conversion to the next")

    def _choose(self) -> str:
        try:
            present = {
                entry.name
                for entry in os.scandir(self._devices)
                if entry.name.startswith(FAMILY_PREFIX)
            }
        except FileNotFoundError:
            raise SensorError(
                f"{self._devices} is missing. Switch 1-Wire on with raspi-config, and reboot."
            ) from None
        if (known := self._wanted or self._bound) in present:
            self._bystanders = present - {known}
            return known
        candidates = sorted(present - self._bystanders)
        if self._wanted or not candidates:
            others = f" Present: {', '.join(sorted(present))}." if present else ""
            probe = f"DS18B20 {known}".strip()
            raise SensorError(f"No {probe} is on the wire.{others} {CHECK_WIRES}")
        if len(candidates) > 1:
            raise SensorError(
                f"Several DS18B20 are on the wire: {', '.join(candidates)}. "
                "Name the buried one as soil.rom_id in node.toml."
            )
        return candidates[0]

    def _convert(self) -> float:
        try:
            self._probe = self._probe or _Probe(self._devices, self._bound)
            temp_c: float = self._probe.get_temperature()
        except w1thermsensor.ResetValueError:
            raise self._fault("gave its power-on value, 85 °C") from None
        except w1thermsensor.NoSensorFoundError:
            raise self._fault("stopped answering") from None
        except (w1thermsensor.SensorNotReadyError, IndexError, ValueError):
            raise self._fault("gave an empty or garbled answer") from None
        lowest_c, highest_c = SOIL_RANGE_C
        if not lowest_c <= temp_c <= highest_c:
            raise self._fault(f"gave a value outside {lowest_c} to {highest_c} °C")
        return temp_c

    def _fault(self, what: str) -> SensorError:
        return SensorError(f"The {self.identity} {what}. {CHECK_WIRES}")
