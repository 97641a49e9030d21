import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchard_edge_node.clock import SimulatedClock
from orchard_sensors.base import SensorError
from orchard_sensors.bme280 import AirSensor
from orchard_sensors.simulation.i2c import SimulatedBme280, SimulatedI2C, bme280_frame

DATASHEET_FRAME = bytes.fromhex("655ac07eed007530")
DATASHEET_VALUES = {"air_temp_c": 25.08, "humidity_pct": 55.00, "pressure_hpa": 1006.53}


def wired(chip=None, address=0x76):
    chip = chip or SimulatedBme280()
    chip.frame = DATASHEET_FRAME
    bus = SimulatedI2C()
    bus.chips[address] = chip
    return AirSensor(bus, SimulatedClock()), chip, bus


def assert_reads_the_example(sensor):
    assert sensor.read() == pytest.approx(DATASHEET_VALUES, abs=0.005)


@pytest.mark.parametrize("address", [0x76, 0x77])
def test_the_datasheet_example_at_either_address(address):
    assert_reads_the_example(wired(address=address)[0])


def test_a_bmp280_is_named():
    sensor, chip, _ = wired()
    chip.registers[0xD0] = 0x58
    with pytest.raises(SensorError, match=r"0x76 \(id 0x58\) is a BMP280"):
        sensor.read()


def test_a_bmp280_does_not_hide_a_bme280_at_the_other_address():
    sensor, _, bus = wired(address=0x77)
    bus.chips[0x76] = SimulatedBme280()
    bus.chips[0x76].registers[0xD0] = 0x58
    assert_reads_the_example(sensor)


@pytest.mark.parametrize(
    "frame",
    [
        "8000008000008000",  # After a reset: 26.46 °C, 820.4 hPa, 70.5 %.
        "655ac07eed008000",  # Only the humidity was skipped.
        "8000007eed007530",
        "0000000000000000",
        "655ac07eed000000",
        "ffffffffffffffff",
        "655ac07eed00ffff",  # The wire came off during the transfer: a believable 100 %.
        "655ac00eed007530",  # Far too cold.
    ],
)
def test_bad_registers_void_all_three_values_until_they_mend(frame):
    sensor, chip, _ = wired()
    chip.frame = bytes.fromhex(frame)
    for _ in range(5):
        with pytest.raises(SensorError, match="BME280 at 0x76"):
            sensor.read()
    chip.frame = DATASHEET_FRAME
    assert_reads_the_example(sensor)


def test_one_forced_conversion_a_reading_and_never_normal_mode():
    modes = []

    class Recording(SimulatedBme280):
        def write(self, register, data):
            if register == 0xF4:
                modes.append(data[0] & 0b11)
            super().write(register, data)

    sensor, *_ = wired(Recording())
    for _ in range(3):
        sensor.read()
    assert modes == [0b01] * 3


def test_saturated_air_reads_as_the_float_100():
    sensor, chip, _ = wired()
    chip.frame = DATASHEET_FRAME[:6] + (45000).to_bytes(2, "big")
    assert repr(sensor.read()["humidity_pct"]) == "100.0"


def test_a_chip_that_stays_busy_is_given_up_on():
    sensor, chip, _ = wired()
    chip.stuck_busy = True
    with pytest.raises(SensorError, match="never finished"):
        sensor.read()
    chip.stuck_busy = False
    assert_reads_the_example(sensor)


def test_a_chip_that_ignores_commands_does_not_repeat_its_last_values():
    sensor, chip, _ = wired()
    sensor.read()
    chip.write = lambda *_: None
    chip.registers[0xF2:0xF5] = bytes(3)
    with pytest.raises(SensorError, match="reset"):
        sensor.read()


@pytest.mark.parametrize("garbled", [0x88, 0xE1, 0xF7])
def test_a_bit_flipped_on_the_wire_is_caught(garbled):
    flips = [0x04]

    class Noisy(SimulatedBme280):
        def read(self, register, length):
            data = bytearray(super().read(register, length))
            if register == garbled and flips:
                data[1] ^= flips.pop()
            return bytes(data)

    sensor, *_ = wired(Noisy())
    with pytest.raises(SensorError):
        sensor.read()
    assert_reads_the_example(sensor)


def test_unplugged_then_plugged_in_at_the_other_address():
    sensor, chip, bus = wired()
    sensor.read()
    bus.chips = {}
    with pytest.raises(SensorError, match="stopped answering"):
        sensor.read()
    with pytest.raises(SensorError, match="No BME280 answers at 0x76 or 0x77"):
        sensor.read()
    bus.chips = {0x77: chip}
    assert_reads_the_example(sensor)


def test_a_chip_swapped_between_readings_gets_its_own_calibration():
    sensor, chip, _ = wired()
    sensor.read()
    identity = sensor.identity
    struct.pack_into("<H", chip.registers, 0x88, 28504)
    assert sensor.read() == wired(chip)[0].read() != pytest.approx(DATASHEET_VALUES, abs=1)
    assert sensor.identity != identity


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(-39, 84), st.floats(0, 100), st.floats(310, 1090))
def test_the_simulated_chip_gives_back_the_air_it_is_in(temp_c, humidity_pct, pressure_hpa):
    sensor, chip, _ = wired()
    chip.frame = bme280_frame(temp_c, humidity_pct, pressure_hpa)
    expected = [temp_c, humidity_pct, pressure_hpa]
    assert list(sensor.read().values()) == pytest.approx(expected, abs=0.015)
