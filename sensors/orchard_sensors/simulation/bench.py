"""A whole node's simulated wiring, which can be put into any weather and made to fail."""

import math
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from orchard_sensors import ads1115, bme280, mq135
from orchard_sensors.buses import Buses
from orchard_sensors.simulation.i2c import (
    RESET_FRAME,
    SimulatedAds1115,
    SimulatedBme280,
    SimulatedI2C,
    bme280_frame,
)
from orchard_sensors.simulation.one_wire import SimulatedProbe, w1_slave_text

GAS_CHANNEL, LEAF_CHANNEL = 0, 1
GAS_CIRCUIT = mq135.Circuit()
GAS_R0_OHM = 41_763.0
MM_PER_TIP = 0.2
DRY_VOLTS, WET_VOLTS = 0.3, 2.0


class Fault(Enum):
    AIR_RESET = auto()  # The BME280's registers hold their believable power-on values.
    AIR_ZEROS = auto()
    AIR_STUCK_BUSY = auto()
    SOIL_RESET = auto()  # 85 °C.
    SOIL_LOOSE = auto()  # -109.94 °C, with a good CRC.
    SOIL_BAD_CRC = auto()


class Conditions(NamedTuple):
    """What the sensors are exposed to. A sensor with no quantity (None or NaN) is unplugged."""

    air_temp_c: float | None = None
    humidity_pct: float | None = None
    pressure_hpa: float | None = None
    soil_temp_c: float | None = None
    gas_ppm: float | None = None
    rain_mm: float | None = None
    leaf_wet_pct: float | None = None
    faults: tuple[Fault, ...] = ()

    def known(self) -> dict[str, float]:
        return {
            quantity: float(value)
            for quantity, value in zip(self._fields, self[:-1], strict=False)
            if value is not None and math.isfinite(value)
        }


class SimulatedBucket:
    def __init__(self) -> None:
        self.closed = False
        self._held_mm = 0.0

    def pour(self, rain_mm: float) -> None:
        self._held_mm += rain_mm

    def count_closings(self) -> int:
        tips = int(self._held_mm / MM_PER_TIP + 1e-6)
        self._held_mm -= tips * MM_PER_TIP
        return tips

    def is_closed(self) -> bool:
        return self.closed


class Bench:
    """Wired as a node's default settings expect. Its 1-Wire files go under `directory`."""

    def __init__(self, directory: Path) -> None:
        devices = directory / "simulated-w1"
        self.i2c = SimulatedI2C()
        self.air_chip = SimulatedBme280()
        self.converter = SimulatedAds1115()
        self.probe = SimulatedProbe(devices)
        self.bucket = SimulatedBucket()
        self.i2c.chips[ads1115.DEFAULT_ADDRESS] = self.converter
        self.buses = Buses(self.i2c, devices, self.bucket)

    def expose(self, conditions: Conditions) -> None:
        known = conditions.known()
        air = known.get("air_temp_c", 20), known.get("humidity_pct", 50)
        self._set_air(bme280_frame(*air, known.get("pressure_hpa", 1000)), conditions.faults)
        plugged = known.keys() & {"air_temp_c", "humidity_pct", "pressure_hpa"}
        self.i2c.chips[bme280.ADDRESSES[0]] = self.air_chip if plugged else None
        self._set_soil(known.get("soil_temp_c"), conditions.faults)
        self.converter.volts[GAS_CHANNEL] = _gas_volts(known.get("gas_ppm", 0), *air)
        self.bucket.pour(max(known.get("rain_mm", 0), 0))
        self.set_leaf(known["leaf_wet_pct"] >= 50 if "leaf_wet_pct" in known else None)

    def set_leaf(self, wet: bool | None) -> None:
        self.converter.volts[LEAF_CHANNEL] = {True: WET_VOLTS, False: DRY_VOLTS, None: 0.0}[wet]

    def _set_air(self, frame: bytes, faults: tuple[Fault, ...]) -> None:
        if Fault.AIR_RESET in faults:
            frame = RESET_FRAME
        elif Fault.AIR_ZEROS in faults:
            frame = bytes(8)
        self.air_chip.frame = frame
        self.air_chip.stuck_busy = Fault.AIR_STUCK_BUSY in faults

    def _set_soil(self, temp_c: float | None, faults: tuple[Fault, ...]) -> None:
        if Fault.SOIL_RESET in faults:
            temp_c = 85.0
        elif Fault.SOIL_LOOSE in faults:
            temp_c = -109.9375
        if temp_c is None:
            self.probe.unplug()
        else:
            sensed_c = round(temp_c * 16) / 16
            self.probe.show(w1_slave_text(sensed_c, crc_ok=Fault.SOIL_BAD_CRC not in faults))


def _gas_volts(gas_ppm: float, air_temp_c: float, humidity_pct: float) -> float:
    if gas_ppm <= 0:
        return 0.0
    rs_ohm = GAS_R0_OHM * mq135.resistance_ratio(gas_ppm)
    rs_ohm *= max(mq135.weather_factor(air_temp_c, humidity_pct), 0)
    load_ohm = GAS_CIRCUIT.effective_load_ohm
    return GAS_CIRCUIT.supply_volts * load_ohm / (load_ohm + rs_ohm) * GAS_CIRCUIT.divider_ratio
