"""`orchard-node calibrate`: the MQ-135's R0, and offsets for the other sensors."""

from collections.abc import Callable

from orchard_core.errors import UsageError
from orchard_edge_node.calibration import Calibration, GasCalibration
from orchard_edge_node.station import Station
from orchard_sensors import mq135
from orchard_sensors.base import SensorError, Values

SAMPLES = 5
PAUSE_S = 0.5
STEADY_SPREAD = 0.05
# Quantity -> its sensor, and the offset beyond which that sensor is broken rather than off.
OFFSETS = {
    "air_temp_c": ("air", 5),
    "humidity_pct": ("air", 15),
    "pressure_hpa": ("air", 10),
    "soil_temp_c": ("soil", 5),
}


def calibrate_gas(station: Station, calibration: Calibration, gas_ppm: float) -> str:
    gas = station.sampler.gas
    rs_ohm = _measure(station, calibration, "gas", gas.corrected_rs_ohm)
    if rs_ohm[-1] - rs_ohm[0] > STEADY_SPREAD * rs_ohm[0]:
        raise SensorError("The MQ-135's signal is not steady. Try again in still, clean air.")
    r0_ohm = round(rs_ohm[SAMPLES // 2] / mq135.resistance_ratio(gas_ppm))
    calibration.gas = GasCalibration(r0_ohm, gas.circuit)
    return f"MQ-135: R0 is {r0_ohm} Ω, taking this air as {gas_ppm:g} ppm."


def match_reference(station: Station, calibration: Calibration, quantity: str, true: float) -> str:
    name, _ = OFFSETS[quantity]
    measured = _measure(station, Calibration(), name, lambda values: values[quantity])
    return set_offset(station, calibration, quantity, round(true - measured[SAMPLES // 2], 2))


def set_offset(station: Station, calibration: Calibration, quantity: str, offset: float) -> str:
    name, largest = OFFSETS[quantity]
    if not abs(offset) <= largest:
        raise UsageError(
            f"An offset of {offset:+g} for {quantity} is beyond ±{largest}. "
            "Check the unit (pressure is not reduced to sea level), or replace the sensor."
        )
    _read(station, calibration, name)  # Learns which very chip this is.
    identity = station.sampler.sensors[name].identity
    calibration.offsets.setdefault(identity, {})[quantity] = offset
    return f"{identity}: {quantity} is corrected by {offset:+g}."


def _measure(
    station: Station, calibration: Calibration, name: str, pick: Callable[[Values], float]
) -> list[float]:
    measured = []
    for _ in range(SAMPLES):
        measured.append(pick(_read(station, calibration, name)))
        station.clock.sleep(PAUSE_S)
    return sorted(measured)


def _read(station: Station, calibration: Calibration, name: str) -> Values:
    if name not in station.sampler.sensors:
        raise UsageError(f"{name}.enabled is false in node.toml, so there is nothing to calibrate.")
    station.before_sample()
    # Without the old R0, which may be the very thing that is wrong.
    sample = station.sampler.sample(Calibration(offsets=calibration.offsets))
    if name in sample.faults:
        raise SensorError(sample.faults[name])
    return sample.values
