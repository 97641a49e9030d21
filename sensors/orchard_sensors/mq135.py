"""Gas from an MQ-135, which answers to ammonia, alcohol, benzene and smoke alike.

The ppm curve and the weather correction are the community's fits to the datasheet's plots, as
used by the Arduino MQ135 library. The result is an index on that curve, not a CO2 measurement.
"""

from typing import Annotated

import msgspec

from orchard_sensors.ads1115 import AnalogInput
from orchard_sensors.base import SensorError, Timer, Values

CURVE_PPM, CURVE_EXPONENT = 116.6020682, -2.769034857
CLEAN_AIR_PPM = 420.0
RATED_TEMP_C = (-10, 45)
RATED_HUMIDITY_BELOW_PCT = 95
RAIL_MARGIN_VOLTS = 0.01

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e9)]


class Circuit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The module's load resistor, and the divider that brings its output under 3.3 V."""

    load_ohm: Positive = 1_000.0
    supply_volts: Positive = 5.0
    divider_top_ohm: Positive = 10_000.0
    divider_bottom_ohm: Positive = 18_000.0

    @property
    def divider_ratio(self) -> float:
        return self.divider_bottom_ohm / (self.divider_top_ohm + self.divider_bottom_ohm)

    @property
    def effective_load_ohm(self) -> float:
        """The divider hangs in parallel with the load resistor."""
        return 1 / (1 / self.load_ohm + 1 / (self.divider_top_ohm + self.divider_bottom_ohm))


def resistance_ratio(gas_ppm: float) -> float:
    """Rs/R0 at a concentration.

    >>> round(26954 / resistance_ratio(392))
    41763
    """
    return float((gas_ppm / CURVE_PPM) ** (1 / CURVE_EXPONENT))


def concentration_ppm(corrected_rs_ohm: float, r0_ohm: float) -> float:
    return float(CURVE_PPM * (corrected_rs_ohm / r0_ohm) ** CURVE_EXPONENT)


def weather_factor(air_temp_c: float, humidity_pct: float) -> float:
    """Rs in this air over Rs at 20 °C and 33 %."""
    if air_temp_c < 20:
        dry = 0.00035 * air_temp_c**2 - 0.02718 * air_temp_c + 1.39538
        return dry - 0.0018 * (humidity_pct - 33)
    return 1.130128 - 0.003333 * air_temp_c - 0.001923 * humidity_pct


class GasSensor:
    """The heater runs off the Pi's supply, so it warms from boot, or from the last fault."""

    def __init__(self, pin: AnalogInput, circuit: Circuit, timer: Timer, warm_up_h: float) -> None:
        self.circuit = circuit
        self._pin = pin
        self._timer = timer
        self._warm_up_h = warm_up_h
        self._heated_since_s: float | None = 0.0

    @property
    def identity(self) -> str:
        return f"MQ-135 on {self._pin}"

    def read(self) -> Values:
        heated_since_s, self._heated_since_s = self._heated_since_s, None
        volts = self._pin.read_volts() / self.circuit.divider_ratio
        if volts < RAIL_MARGIN_VOLTS:
            raise SensorError(f"The {self.identity} gives 0 V. Check its 5 V and output wires.")
        if volts > self.circuit.supply_volts - RAIL_MARGIN_VOLTS:
            raise SensorError(
                f"The {self.identity} gives its full supply. Check its ground and the divider."
            )
        self._heated_since_s = self._timer.uptime_s() if heated_since_s is None else heated_since_s
        rs_ohm = self.circuit.effective_load_ohm * (self.circuit.supply_volts / volts - 1)
        return {"gas_volts": volts, "gas_rs_ohm": rs_ohm}

    def corrected_rs_ohm(self, values: Values) -> float:
        """Rs as it would be at 20 °C and 33 %, from a sample of this and the air sensor.

        Raises SensorError with the reason when that Rs says nothing about gas.
        """
        since_s = self._heated_since_s
        if since_s is None or self._timer.uptime_s() - since_s < self._warm_up_h * 3600:
            raise SensorError(f"The MQ-135 is warming up, which takes {self._warm_up_h:g} h.")
        if "air_temp_c" not in values:
            raise SensorError("The MQ-135 can't be corrected without air temperature and humidity.")
        air_temp_c, humidity_pct = values["air_temp_c"], values["humidity_pct"]
        coldest_c, hottest_c = RATED_TEMP_C
        if not coldest_c <= air_temp_c <= hottest_c or humidity_pct >= RATED_HUMIDITY_BELOW_PCT:
            raise SensorError(
                f"The MQ-135 is rated only for {coldest_c} to {hottest_c} °C "
                f"and humidity under {RATED_HUMIDITY_BELOW_PCT} %."
            )
        return values["gas_rs_ohm"] / weather_factor(air_temp_c, humidity_pct)
