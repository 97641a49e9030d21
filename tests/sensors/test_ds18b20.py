import io
from pathlib import Path

import pytest

from orchard_sensors.base import SensorError
from orchard_sensors.ds18b20 import SoilSensor
from orchard_sensors.simulation.one_wire import SimulatedProbe, w1_slave_text

RECORDED = "e1 00 4b 46 7f ff 0c 10 f8 : crc=f8 YES\ne1 00 4b 46 7f ff 0c 10 f8 t=14062\n"


def plug_in(devices, rom_id, temp_c):
    probe = SimulatedProbe(devices, rom_id)
    probe.show(w1_slave_text(temp_c))
    return probe


def test_a_recorded_frame(tmp_path):
    assert w1_slave_text(14.0625) == RECORDED
    SimulatedProbe(tmp_path).show(RECORDED)
    assert SoilSensor(tmp_path).read() == {"soil_temp_c": 14.0625}


@pytest.mark.parametrize("temp_c", [-12.5, 0.0, 25.0])
def test_frost_zero_and_a_true_25_degrees_are_kept(tmp_path, temp_c):
    plug_in(tmp_path, "28-a", temp_c)
    assert SoilSensor(tmp_path).read() == {"soil_temp_c": temp_c}


@pytest.mark.parametrize(
    "text",
    [
        w1_slave_text(85),
        w1_slave_text(127.9375),
        w1_slave_text(-127),
        w1_slave_text(14, crc_ok=False),
        "00 00 00 00 00 00 00 00 00 : crc=00 YES\n00 00 00 00 00 00 00 00 00 t=0\n",
        RECORDED.splitlines()[0],
        "YES\nnot hex\n",
    ],
)
def test_bad_frames_are_faults(tmp_path, text):
    SimulatedProbe(tmp_path).show(text)
    with pytest.raises(SensorError, match="DS18B20 28-00000a1b2c3d"):
        SoilSensor(tmp_path).read()


def test_a_probe_that_comes_loose_gives_nothing_until_it_is_back(tmp_path):
    probe, sensor = plug_in(tmp_path, "28-a", 14), SoilSensor(tmp_path)
    sensor.read()
    loose = w1_slave_text(-109.9375)
    assert loose.startswith("21 f9")
    for text in [loose] * 12 + ["", None]:
        probe.unplug() if text is None else probe.show(text)
        with pytest.raises(SensorError):
            sensor.read()
    probe.show(RECORDED)
    assert sensor.read() == {"soil_temp_c": 14.0625}


def test_a_clone_that_powers_up_at_25_degrees_is_not_believed(tmp_path, monkeypatch):
    plug_in(tmp_path, "28-a", 14)
    conversions = iter([25, 14, 14] + [25, 14.25, 14.25] + [3, 40, 9])  # noqa: RUF005
    monkeypatch.setattr(Path, "open", lambda *_: io.StringIO(w1_slave_text(next(conversions))))
    sensor = SoilSensor(tmp_path)
    assert sensor.read() == {"soil_temp_c": 14}
    assert sensor.read() == {"soil_temp_c": 14.25}  # After a brown-out that nobody saw.
    with pytest.raises(SensorError, match="jumps"):
        sensor.read()


def test_several_probes_need_a_rom_id(tmp_path):
    plug_in(tmp_path, "28-a", 14)
    plug_in(tmp_path, "28-b", 30)
    with pytest.raises(SensorError, match=r"28-a, 28-b.*soil\.rom_id"):
        SoilSensor(tmp_path).read()
    assert SoilSensor(tmp_path, "B").read() == {"soil_temp_c": 30}
    with pytest.raises(SensorError, match=r"No DS18B20 28-c .*Present: 28-a, 28-b"):
        SoilSensor(tmp_path, "28-c").read()


def test_a_replacement_is_taken_but_a_neighbour_is_not(tmp_path):
    buried, sensor = plug_in(tmp_path, "28-a", 14), SoilSensor(tmp_path)
    sensor.read()
    plug_in(tmp_path, "28-b", 30)
    assert sensor.read() == {"soil_temp_c": 14}
    buried.unplug()
    with pytest.raises(SensorError, match="No DS18B20 28-a"):
        sensor.read()
    plug_in(tmp_path, "28-c", 13)
    assert sensor.read() == {"soil_temp_c": 13}


def test_one_wire_switched_off(tmp_path):
    with pytest.raises(SensorError, match="raspi-config"):
        SoilSensor(tmp_path / "absent").read()
