"""`orchard-node check`: what is wired, and what is wrong."""

import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from orchard_core import mqtt, wire
from orchard_core.errors import InputError, ServerError
from orchard_edge_node.calibration import Calibration, load_calibration
from orchard_edge_node.node import CLOCK_FAULT
from orchard_edge_node.settings import Settings
from orchard_edge_node.station import Station

SENSOR_FIELDS = {
    "air": ("air_temp_c", "humidity_pct", "pressure_hpa"),
    "soil": ("soil_temp_c",),
    "gas": ("gas_volts", "gas_rs_ohm", "gas_ppm"),
    "rain": (),
    "leaf": ("leaf_wet_pct",),
}
LEAST_FREE_MB = 50  # A year of readings takes 16 MB.
ECHO_PATIENCE_S = 5.0


class Finding(NamedTuple):
    part: str
    state: Literal["ok", "off", "FAULT"]
    detail: str


def check(station: Station) -> Iterator[Finding]:
    try:
        calibration = load_calibration(station.directory)
    except InputError as error:
        calibration = Calibration()
        yield Finding("calibration", "FAULT", str(error))
    yield from _check_sensors(station, calibration)
    clock_set = station.clock.is_set()
    yield Finding("clock", "ok", "set") if clock_set else Finding("clock", "FAULT", CLOCK_FAULT)
    free_mb = shutil.disk_usage(station.directory).free // 1_000_000
    state: Literal["ok", "FAULT"] = "ok" if free_mb >= LEAST_FREE_MB else "FAULT"
    yield Finding("disk", state, f"{free_mb:,} MB free in {station.directory}")
    yield _check_broker(station.settings)


def _check_sensors(station: Station, calibration: Calibration) -> Iterator[Finding]:
    station.before_sample()
    values, faults, notes = station.sampler.sample(calibration)
    for name, fields in SENSOR_FIELDS.items():
        if name not in station.sampler.sensors:
            yield Finding(name, "off", f"Set {name}.enabled in node.toml if one is wired.")
        elif name in faults:
            yield Finding(name, "FAULT", faults[name])
        else:
            shown = ", ".join(f"{field} {values[field]:g}" for field in fields if field in values)
            identity = station.sampler.sensors[name].identity
            detail = f"{identity}: {shown or 'switch open'}. {notes.get(name, '')}"
            yield Finding(name, "ok", detail.strip())


def _check_broker(settings: Settings) -> Finding:
    address = mqtt.parse_url(settings.mqtt)
    try:
        _echo(address, wire.topic(settings.site, settings.node, "echo"))
    except OSError as error:
        return Finding("broker", "FAULT", f"Can't reach the broker at {address}: {error}")
    except ServerError as error:
        return Finding("broker", "FAULT", f"The broker at {address} {error}")
    return Finding("broker", "ok", f"{address} carries messages of {settings.site}/{settings.node}")


def _echo(address: mqtt.BrokerAddress, topic: str) -> None:
    """Only a round trip proves anything: a broker acknowledges even what it refuses."""
    token = secrets.token_hex(8).encode()
    answers, subscribed, heard = [], [], []
    client = mqtt.new_client(address)
    client.on_connect = lambda _c, _u, _f, reason, _p: answers.append(reason)
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.on_message = lambda _c, _u, message: heard.append(message.payload)
    client.reconnect()
    give_up_at_s = time.monotonic() + ECHO_PATIENCE_S

    def wait_until(done: Callable[[], object]) -> None:
        while not done() and time.monotonic() < give_up_at_s and not client.loop(0.1):
            pass

    try:
        wait_until(lambda: answers)
        if not answers:
            raise ServerError("does not answer. Check the port, and mqtt:// against mqtts://.")
        if answers[0].is_failure:
            raise ServerError(
                f"refuses this node: {answers[0]}. "
                f"Check {mqtt.USERNAME_VARIABLE} and {mqtt.PASSWORD_VARIABLE}."
            )
        client.subscribe(topic, 1)
        wait_until(lambda: subscribed)
        client.publish(topic, token, 1)
        wait_until(lambda: token in heard)
        if token not in heard:
            raise ServerError(f"delivers nothing on {topic}. Is the node enrolled under this name?")
    finally:
        client.disconnect()
