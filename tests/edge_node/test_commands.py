"""`orchard-node` as a process and as a user calls it."""

import json
import socket
import subprocess
from contextlib import closing

import pytest

from orchard_core import __version__, mqtt
from orchard_core.errors import UsageError
from orchard_edge_node import calibrate, check
from orchard_edge_node.cli import main
from orchard_edge_node.settings import load_settings
from orchard_edge_node.spool import Spool
from orchard_sensors.simulation import weather
from orchard_sensors.simulation.bench import GAS_R0_OHM, Fault
from tests.edge_node.parts import WEATHER, Receiver, fill, node_process, peak_mb, take_all
from tests.services import Mosquitto, wait_until

ALWAYS_WARM = "[gas]\nwarm_up_h = 0\n"


@pytest.fixture
def orchard_node(tmp_path, mosquitto, capsys, monkeypatch):
    """Runs a command in steady simulated weather, and returns what it printed."""
    monkeypatch.setattr(weather, "mild_day", lambda _unix_s: WEATHER)
    monkeypatch.setattr(calibrate, "PAUSE_S", 0)

    def run(command, *options, exit_code=0):
        common = ["--dir", str(tmp_path), "--simulate", "--mqtt", mosquitto]
        assert main([command, *common, *options]) == exit_code
        return "".join(capsys.readouterr())

    return run


def test_kill_9_loses_nothing_and_the_will_tells_of_it(tmp_path, broker):
    node = node_process(tmp_path, broker.url, "--node", "row7", "--interval", "0.02")
    with Receiver(broker.url, answers=False) as bridge, node:
        for _ in range(2):
            heard = len(bridge.readings)
            wait_until(lambda: len(bridge.readings) > heard + 2)  # noqa: B023
            wait_until(lambda: bridge.health and bridge.health[-1]["online"])
            node.kill()
            wait_until(lambda: bridge.health[-1] == {"online": False})
            node.start()
        unconfirmed = dict(bridge.readings)
        bridge.readings.clear()
        bridge.answers = True
        wait_until(lambda: unconfirmed.items() <= bridge.readings.items())
        assert node.stop() == 0
        wait_until(lambda: not bridge.health[-1]["online"] and "version" in bridge.health[-1])
    assert bridge.health[-1]["version"] == __version__
    assert "no R0" in bridge.health[-1]["notes"]["gas"]
    times = [reading["time"] for reading in bridge.readings.values()]
    assert len(set(times)) == len(times)
    with closing(Spool(tmp_path, "kernel", 1000)) as spool:
        assert not unconfirmed.keys() & {(each["boot"], each["seq"]) for each in take_all(spool)}


def test_with_no_broker_it_samples_feeds_the_watchdog_and_keeps_a_twin_out(tmp_path, dead_url):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "n"))
        systemd.settimeout(60)
        environment = {"NOTIFY_SOCKET": str(tmp_path / "n")}
        with node_process(tmp_path, dead_url, environment=environment) as node:
            assert [systemd.recv(64) for _ in range(3)] == [b"READY=1"] + [b"WATCHDOG=1"] * 2
            twin = subprocess.run(node.command, capture_output=True, text=True, timeout=60)
            assert (twin.returncode, "Another orchard-node" in twin.stderr) == (1, True)
            assert node.stop() == 0
    assert node.log.read_text().count(f"Can't reach the broker at {dead_url}") == 1
    with closing(Spool(tmp_path, "kernel", 1000)) as spool:
        assert spool.depth >= 1


def test_a_year_of_backlog_is_sent_within_35_mb(tmp_path, broker):
    with closing(Spool(tmp_path, "kernel", 600_000)) as spool:
        fill(spool, 52_560)
    with Receiver(broker.url) as bridge, node_process(tmp_path, broker.url, "--node=row7") as node:
        wait_until(lambda: bridge.health and bridge.health[-1]["spool_depth"] == 0)
        assert peak_mb(node) <= 35
    assert len(bridge.readings) > 52_560


def test_check_says_what_is_wired_and_what_is_wrong(orchard_node, monkeypatch, dead_url):
    found = orchard_node("check")
    assert "air_temp_c 18.4" in found and "DS18B20 28-00000a1b2c3d" in found and "no R0" in found
    monkeypatch.setattr(weather, "mild_day", lambda _: WEATHER._replace(faults=(Fault.SOIL_RESET,)))
    lines = orchard_node("check", "--mqtt", dead_url, exit_code=1).splitlines()
    soil, link = (line for line in lines if "FAULT" in line)
    assert "pull-up" in soil and dead_url in link


def test_check_notices_a_broker_that_delivers_nothing(orchard_node, tmp_path, monkeypatch):
    monkeypatch.setattr(check, "ECHO_PATIENCE_S", 1.5)
    (tmp_path / "acl").write_text("topic write #\n")
    settings = ["allow_anonymous true", f"acl_file {tmp_path / 'acl'}"]
    with Mosquitto(tmp_path / "broker", settings) as broker:
        assert "delivers nothing" in orchard_node("check", "--mqtt", broker.url, exit_code=1)


def test_calibrate_sets_r0_only_once_warm_and_for_one_circuit(orchard_node, tmp_path):
    settings = tmp_path / "node.toml"
    settings.write_text("[gas]\nwarm_up_h = 1e9\n")
    assert "warming up" in orchard_node("calibrate", exit_code=1)
    settings.write_text(ALWAYS_WARM)
    orchard_node("calibrate")
    saved = json.loads((tmp_path / "calibration.json").read_text())
    assert saved["gas"]["r0_ohm"] == pytest.approx(GAS_R0_OHM, rel=1e-3)
    assert "gas_ppm 420" in orchard_node("check")
    settings.write_text(ALWAYS_WARM + "[gas.circuit]\nload_ohm = 10_000\n")
    assert "circuit has changed" in orchard_node("check", exit_code=1)
    orchard_node("calibrate")
    assert "gas_ppm 420" in orchard_node("check")


def test_calibrate_sets_offsets_and_refuses_absurd_ones(orchard_node):
    for _ in range(2):  # A second run must not add to the first.
        orchard_node("calibrate", "--reference", "air_temp_c=18", "--offset", "soil_temp_c=0.5")
    for absurd in ("air_temp_c=64.4", "air_temp_c=nan"):
        assert "beyond ±5" in orchard_node("calibrate", "--reference", absurd, exit_code=2)
    found = orchard_node("check")
    assert "air_temp_c 18," in found and "soil_temp_c 14.5625" in found


@pytest.mark.parametrize(
    ("text", "complaint"), [("\0\0", "Can't read"), ('{"version":2}', "newer")]
)
def test_an_unusable_calibration_is_named_and_kept(orchard_node, tmp_path, text, complaint):
    (tmp_path / "calibration.json").write_text(text)
    assert complaint in orchard_node("check", exit_code=1)
    assert complaint in orchard_node("calibrate", exit_code=1)
    assert (tmp_path / "calibration.json").read_text() == text


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("intervall_s = 60", "unknown field `intervall_s`"),
        ("interval_s = 0", "interval_s"),
        ("interval_s = nan", "interval_s"),
        ("[gas]\nchannel = 4", "gas.channel"),
        ("[gas.circuit]\nload_ohm = 0", "gas.circuit.load_ohm"),
        ("[leaf]\nenabled = true\nchannel = 0", "must differ"),
        ("node = row7", "line 1"),
        ('node = "row/7"', "can't name"),
    ],
)
def test_a_wrong_setting_is_one_line_that_names_it(orchard_node, tmp_path, text, complaint):
    (tmp_path / "node.toml").write_text(text)
    (line,) = orchard_node("run", exit_code=2).splitlines()
    assert complaint in line


def test_a_node_takes_its_name_from_flag_file_login_or_a_lasting_own_one(tmp_path, monkeypatch):
    assert load_settings(tmp_path).node == load_settings(tmp_path).node
    (tmp_path / "twin").mkdir()
    assert load_settings(tmp_path / "twin").node != load_settings(tmp_path).node
    (tmp_path / "node.toml").write_bytes(b'\xef\xbb\xbfnode = "a"\r\n')
    assert (load_settings(tmp_path).node, load_settings(tmp_path, node="b").node) == ("a", "b")
    monkeypatch.setenv("ORCHARD_MQTT_USERNAME", "home/row7")
    assert load_settings(tmp_path / "twin").node == "row7"
    with pytest.raises(UsageError, match="credentials are those of home/row7"):
        load_settings(tmp_path)


def test_broker_addresses():
    assert mqtt.parse_url("mqtts://Pi.local/") == mqtt.BrokerAddress("pi.local", 8883, tls=True)
    assert str(mqtt.parse_url("mqtt://[::1]")) == "mqtt://[::1]:1883"
    for wrong in ("pi:1883", "http://pi", "mqtt://", "mqtt://pi:99999", "mqtt://a..b"):
        with pytest.raises(UsageError, match="is no MQTT address"):
            mqtt.parse_url(wrong)
    with pytest.raises(UsageError, match="holds credentials") as refusal:
        mqtt.parse_url("mqtt://me:secret@pi")
    assert "secret" not in str(refusal.value)
