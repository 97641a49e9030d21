"""One sample of every sensor, in which no sensor can spoil another's values."""

from typing import NamedTuple

from orchard_edge_node.calibration import Calibration
from orchard_edge_node.deadline import WithDeadline
from orchard_edge_node.settings import Settings
from orchard_sensors import mq135
from orchard_sensors.ads1115 import AnalogInput
from orchard_sensors.base import Sensor, SensorError, Timer, Values
from orchard_sensors.bme280 import AirSensor
from orchard_sensors.buses import Buses
from orchard_sensors.ds18b20 import SoilSensor
from orchard_sensors.leaf_wetness import LeafWetnessSensor
from orchard_sensors.rain_gauge import RainGauge

READ_DEADLINE_S = 5.0  # Three DS18B20 conversions take 2.3 s.
DECIMALS = {"gas_volts": 4, "gas_rs_ohm": 0, "gas_ppm": 1, "soil_temp_c": 4}
USUAL_DECIMALS = 2


class Sample(NamedTuple):
    values: Values
    faults: dict[str, str]  # Sensor -> what is wrong.
    notes: dict[str, str]  # Sensor -> why a value is missing though nothing is wrong.


class Sampler:
    """`deadline_s` may be None on buses that can't hang, which saves a thread a read."""

    def __init__(
        self,
        settings: Settings,
        buses: Buses,
        timer: Timer,
        deadline_s: float | None = READ_DEADLINE_S,
    ) -> None:
        def pin(channel: int) -> AnalogInput:
            return AnalogInput(buses.i2c, timer, settings.ads1115_address, channel)

        gas = settings.gas
        self.gas = mq135.GasSensor(pin(gas.channel), gas.circuit, timer, gas.warm_up_h)
        drivers: dict[str, Sensor] = {
            "air": AirSensor(buses.i2c, timer, settings.air.address),
            "soil": SoilSensor(buses.one_wire_devices, settings.soil.rom_id),
            "gas": self.gas,
            "rain": RainGauge(buses.rain_switch, timer, settings.rain.mm_per_tip),
            "leaf": LeafWetnessSensor(pin(settings.leaf.channel), settings.leaf.wet_above_volts),
        }
        self.sensors = {
            name: WithDeadline(driver, deadline_s) if deadline_s else driver
            for name, driver in drivers.items()
            if getattr(settings, name).enabled
        }
        self._wetness_pct: list[float] = []

    def watch_leaf(self) -> None:
        """Call often between samples: wetness is sent as the share of the interval."""
        if "leaf" in self.sensors:
            self._read("leaf", faults={})

    def sample(self, calibration: Calibration) -> Sample:
        values: Values = {}
        faults: dict[str, str] = {}
        notes: dict[str, str] = {}
        for name, sensor in self.sensors.items():
            measured = self._read(name, faults)
            if calibration.offsets:
                measured = _with_offsets(measured, calibration.offsets.get(sensor.identity, {}))
            values |= measured
        wetness_pct, self._wetness_pct = self._wetness_pct, []
        if "leaf_wet_pct" in values:
            values["leaf_wet_pct"] = sum(wetness_pct) / len(wetness_pct)
        if "gas_rs_ohm" in values:
            self._add_gas_ppm(Sample(values, faults, notes), calibration)
        rounded = {
            name: round(value, DECIMALS.get(name, USUAL_DECIMALS)) for name, value in values.items()
        }
        return Sample(rounded, faults, notes)

    def _read(self, name: str, faults: dict[str, str]) -> Values:
        try:
            values = self.sensors[name].read()
        except Exception as error:  # Whatever one driver raises, the others must be read.
            faults[name] = str(error) if isinstance(error, SensorError) else repr(error)
            return {}
        if "leaf_wet_pct" in values:
            self._wetness_pct.append(values["leaf_wet_pct"])
        return values

    def _add_gas_ppm(self, sample: Sample, calibration: Calibration) -> None:
        if calibration.gas is None:
            sample.notes["gas"] = "No ppm: the MQ-135 has no R0. Run `orchard-node calibrate`."
        elif calibration.gas.circuit != self.gas.circuit:
            sample.faults["gas"] = (
                "No ppm: gas.circuit has changed since R0 was set. Run `orchard-node calibrate`."
            )
        else:
            try:
                rs_ohm = self.gas.corrected_rs_ohm(sample.values)
                sample.values["gas_ppm"] = mq135.concentration_ppm(rs_ohm, calibration.gas.r0_ohm)
            except SensorError as reason:
                sample.notes["gas"] = f"No ppm: {reason}"


def _with_offsets(values: Values, offsets: dict[str, float]) -> Values:
    shifted = {quantity: value + offsets.get(quantity, 0) for quantity, value in values.items()}
    if "humidity_pct" in values:
        # The chip clips at 100 %. Taking an offset off that would hide fog.
        saturated = values["humidity_pct"] >= 100
        shifted["humidity_pct"] = 100.0 if saturated else min(max(shifted["humidity_pct"], 0), 100)
    return shifted
