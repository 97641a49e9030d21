"""Leaf wetness from a sensor whose voltage rises when wet."""

from orchard_sensors.ads1115 import AnalogInput
from orchard_sensors.base import SensorError, Values

UNPLUGGED_BELOW_VOLTS = 0.1  # A connected sensor gives more even when dry.
SHORTED_ABOVE_VOLTS = 3.28


class LeafWetnessSensor:
    def __init__(self, pin: AnalogInput, wet_above_volts: float) -> None:
        self._pin = pin
        self._wet_above_volts = wet_above_volts

    @property
    def identity(self) -> str:
        return f"wetness sensor on {self._pin}"

    def read(self) -> Values:
        """100 when wet now, else 0, so the mean of many reads is the share of time wet."""
        volts = self._pin.read_volts()
        if volts < UNPLUGGED_BELOW_VOLTS:
            raise SensorError(f"The {self.identity} gives 0 V. Check its wires.")
        if volts > SHORTED_ABOVE_VOLTS:
            raise SensorError(f"The {self.identity} is shorted. Clean it and check its wires.")
        return {"leaf_wet_pct": 100.0 if volts > self._wet_above_volts else 0.0}
