import os
import threading

import msgspec
import pytest

from orchard_edge_node.calibration import Calibration
from orchard_edge_node.clock import SimulatedClock
from orchard_edge_node.deadline import WithDeadline
from orchard_edge_node.replay import CALIBRATION
from orchard_edge_node.sampler import Sampler
from orchard_edge_node.settings import Settings
from orchard_sensors.base import SensorError
from orchard_sensors.simulation.bench import Bench, Fault
from tests.edge_node.parts import WEATHER
from tests.services import wait_until

ALL_FITTED = {"rain": {"enabled": True}, "leaf": {"enabled": True}}
AIR = {"air_temp_c", "humidity_pct", "pressure_hpa"}


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    bench.expose(WEATHER)
    return bench


def sampler_on(bench, uptime_h=25, deadline_s=5, **settings):
    clock = SimulatedClock()
    clock.sleep(uptime_h * 3600)
    fitted = msgspec.convert(ALL_FITTED | settings, Settings)
    sampler = Sampler(fitted, bench.buses, clock, deadline_s)
    sampler.sample(CALIBRATION)
    return sampler


def test_every_quantity_comes_through_the_drivers(bench):
    values, faults, notes = sampler_on(bench).sample(CALIBRATION)
    assert {name: values[name] for name in WEATHER.known()} == pytest.approx(WEATHER.known(), 2e-3)
    assert faults == notes == {}


@pytest.mark.parametrize("fault", Fault)
def test_a_fault_costs_only_that_sensors_values_and_passes(bench, fault):
    sampler = sampler_on(bench)
    sound = sampler.sample(CALIBRATION)
    name, lost = ("air", AIR | {"gas_ppm"}) if "AIR" in fault.name else ("soil", {"soil_temp_c"})
    bench.expose(WEATHER._replace(faults=(fault,)))
    values, faults, _ = sampler.sample(CALIBRATION)
    assert values == {field: value for field, value in sound.values.items() if field not in lost}
    assert list(faults) == [name]
    bench.expose(WEATHER)
    assert sampler.sample(CALIBRATION) == sound


def test_a_wrong_chip_or_an_unforeseen_error_stops_no_other_sensor(bench):
    bench.air_chip.registers[0xD0] = 0x58
    bench.bucket.count_closings = lambda: 1 / 0
    values, faults, _ = sampler_on(bench).sample(CALIBRATION)
    assert "BMP280" in faults["air"] and "ZeroDivisionError" in faults["rain"]
    assert values.keys() == {"soil_temp_c", "gas_volts", "gas_rs_ohm", "leaf_wet_pct"}


def test_a_read_that_never_returns_stops_nothing_and_is_recovered_from(bench):
    sampler = sampler_on(bench, deadline_s=0.5)
    bench.probe.file.unlink()
    os.mkfifo(bench.probe.file)  # Opening it blocks for good.
    values, faults, _ = sampler.sample(CALIBRATION)
    assert "takes over 0.5 s" in faults["soil"]
    assert values["air_temp_c"] == 18.4 and "soil_temp_c" not in values
    bench.probe.unplug()
    bench.expose(WEATHER)
    wait_until(lambda: "soil_temp_c" in sampler.sample(CALIBRATION).values)


def test_a_year_of_hanging_leaves_few_threads_and_no_stale_value():
    release, calls = threading.Event(), []

    class Hanging:
        def read(self):
            calls.append(threading.current_thread())
            number = len(calls)
            release.wait()
            return {"call": number}

    sensor = WithDeadline(Hanging(), 0.001)
    for _ in range(52_560):
        with pytest.raises(SensorError):
            sensor.read()
    release.set()
    wait_until(lambda: not any(thread.is_alive() for thread in calls))
    assert (hung := len(calls)) < 20
    sensor._deadline_s = 30
    assert sensor.read() == {"call": hung + 1}


@pytest.mark.parametrize(
    ("calibration", "how", "reason"),
    [
        (Calibration(), {}, "no R0"),
        (CALIBRATION, {"uptime_h": 1}, "warming up"),
        (CALIBRATION, {"gas": {"circuit": {"load_ohm": 10_000}}}, "circuit has changed"),
    ],
)
def test_volts_and_resistance_but_no_ppm(bench, calibration, how, reason):
    values, faults, notes = sampler_on(bench, **how).sample(calibration)
    assert {name for name in values if "gas" in name} == {"gas_volts", "gas_rs_ohm"}
    assert reason in (faults | notes)["gas"]


def test_wetness_is_the_share_of_the_interval(bench):
    sampler = sampler_on(bench)
    for wet in (True, None, True, True):  # A look that fails counts for nothing.
        bench.set_leaf(wet)
        sampler.watch_leaf()
    bench.set_leaf(False)
    assert sampler.sample(CALIBRATION).values["leaf_wet_pct"] == 75
    assert sampler.sample(CALIBRATION).values["leaf_wet_pct"] == 0


def test_offsets_keep_to_their_chip_and_never_hide_saturation(bench):
    sampler = sampler_on(bench)
    offsets = {
        sampler.sensors["air"].identity: {"humidity_pct": -3.0},
        "DS18B20 28-another": {"soil_temp_c": 2.0},
    }
    values = sampler.sample(Calibration(offsets=offsets)).values
    assert (values["humidity_pct"], values["soil_temp_c"]) == (58, 14.0625)
    bench.expose(WEATHER._replace(humidity_pct=100))
    assert sampler.sample(Calibration(offsets=offsets)).values["humidity_pct"] == 100
