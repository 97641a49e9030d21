"""The ADS1115, and the gas and wetness sensors behind it."""

import pytest

from orchard_sensors import mq135
from orchard_sensors.ads1115 import AnalogInput
from orchard_sensors.base import SensorError
from orchard_sensors.buses import LinuxI2C
from orchard_sensors.leaf_wetness import LeafWetnessSensor

AIR = {"air_temp_c": 20.0, "humidity_pct": 33.0}


@pytest.fixture
def pin(bench, timer):
    return AnalogInput(bench.i2c, timer, 0x48, 0)


@pytest.fixture
def gas(pin, timer):
    return mq135.GasSensor(pin, mq135.Circuit(), timer, warm_up_h=24)


def test_words_travel_big_endian(bench, pin):
    bench.converter.volts[0] = 0x1234 * 125e-6
    assert pin.read_volts() == pytest.approx(0.5825)
    assert bench.converter.registers == {0: b"\x12\x34", 1: b"\xc3\x83"}


def test_a_converter_that_resets_or_is_switched_meanwhile_gives_nothing(bench, timer, pin):
    for meddle in (bench.converter.reset, lambda: bench.converter.write(1, b"\xd3\x83")):
        timer.sleep = lambda _s, meddle=meddle: meddle()
        with pytest.raises(SensorError, match="while converting"):
            pin.read_volts()


def test_a_converter_that_never_finishes_or_is_unplugged(bench, timer, pin):
    timer.sleep = lambda _s: bench.converter.registers.update({1: b"\x43\x83"})
    with pytest.raises(SensorError, match="never finished"):
        pin.read_volts()
    bench.i2c.chips.clear()
    with pytest.raises(SensorError, match="ADS1115 at 0x48 does not answer"):
        pin.read_volts()


def test_i2c_switched_off(tmp_path, timer):
    with pytest.raises(SensorError, match="raspi-config"):
        AnalogInput(LinuxI2C(tmp_path / "i2c-1"), timer, 0x48, 0).read_volts()


def test_the_published_curve():
    assert 26954 / mq135.resistance_ratio(392) == pytest.approx(41763, abs=1)
    assert mq135.concentration_ppm(0.9 * 26954, 41763) / 392 == pytest.approx(1.34, abs=0.005)
    assert mq135.weather_factor(10, 33) == pytest.approx(1.15858)
    assert mq135.weather_factor(20, 33) == pytest.approx(1, abs=0.001)


def test_the_divider_is_in_parallel_with_the_load(bench, pin, timer):
    circuit = mq135.Circuit(load_ohm=20_000, divider_top_ohm=10_000, divider_bottom_ohm=10_000)
    bench.converter.volts[0] = 0.5  # 1 V of 5 across 10 kΩ leaves 4 V across Rs.
    values = mq135.GasSensor(pin, circuit, timer, 24).read()
    assert values == pytest.approx({"gas_volts": 1.0, "gas_rs_ohm": 40_000})


@pytest.mark.parametrize("volts", [0.0, -0.002, 3.22, 4.096])
def test_a_gas_output_at_either_rail_is_a_fault(bench, gas, volts):
    bench.converter.volts[0] = volts
    with pytest.raises(SensorError, match="MQ-135"):
        gas.read()


def test_the_heater_warms_up_after_boot_and_after_being_unplugged(bench, gas, timer):
    volts = bench.converter.volts[0]
    for _ in range(2):
        gas.read()
        timer.sleep(23.9 * 3600)
        with pytest.raises(SensorError, match="warming up"):
            gas.corrected_rs_ohm(gas.read() | AIR)
        timer.sleep(0.2 * 3600)
        values = gas.read() | AIR
        assert gas.corrected_rs_ohm(values) == pytest.approx(values["gas_rs_ohm"], rel=1e-3)
        bench.converter.volts[0] = 0
        with pytest.raises(SensorError):
            gas.read()
        bench.converter.volts[0] = volts


@pytest.mark.parametrize("air", [{}, AIR | {"air_temp_c": -11}, AIR | {"humidity_pct": 95}])
def test_gas_is_not_judged_in_unknown_or_unrated_air(gas, timer, air):
    timer.sleep(25 * 3600)
    with pytest.raises(SensorError, match="humidity"):
        gas.corrected_rs_ohm(gas.read() | air)


def test_an_unplugged_wetness_sensor_is_not_a_dry_leaf(bench, pin):
    leaf = LeafWetnessSensor(pin, wet_above_volts=0.6)
    for volts, wet_pct in ((0.3, 0), (0.7, 100)):
        bench.converter.volts[0] = volts
        assert leaf.read() == {"leaf_wet_pct": wet_pct}
    for volts in (0.0, 3.3):
        bench.converter.volts[0] = volts
        with pytest.raises(SensorError):
            leaf.read()
