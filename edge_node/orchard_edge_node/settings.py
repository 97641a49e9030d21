"""A node's settings, from DIR/node.toml. Every one has a default."""

import re
import secrets
import socket
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from orchard_core import mqtt, wire
from orchard_core.errors import UsageError
from orchard_core.files import write_durably
from orchard_sensors import ads1115, mq135
from orchard_sensors.leaf_wetness import SHORTED_ABOVE_VOLTS, UNPLUGGED_BELOW_VOLTS

SETTINGS_FILE = "node.toml"
NAME_FILE = "node-name"

Channel = Literal[0, 1, 2, 3]
I2CAddress = Annotated[int, Meta(ge=0x08, le=0x77)]


class Section(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    pass


class Air(Section, frozen=True):
    enabled: bool = True
    address: I2CAddress | None = None


class Soil(Section, frozen=True):
    enabled: bool = True
    rom_id: str | None = None


class Gas(Section, frozen=True):
    enabled: bool = True
    channel: Channel = 0
    warm_up_h: Annotated[float, Meta(ge=0)] = 24.0
    circuit: mq135.Circuit = field(default_factory=mq135.Circuit)


class Rain(Section, frozen=True):
    enabled: bool = False
    chip: str = "/dev/gpiochip0"
    pin: Annotated[int, Meta(ge=0)] = 17
    mm_per_tip: Annotated[float, Meta(gt=0, le=2)] = 0.2


class Leaf(Section, frozen=True):
    enabled: bool = False
    channel: Channel = 1
    wet_above_volts: Annotated[float, Meta(gt=UNPLUGGED_BELOW_VOLTS, lt=SHORTED_ABOVE_VOLTS)] = 0.6


class Settings(Section, frozen=True):
    site: str = wire.DEFAULT_SITE
    node: str = ""
    mqtt: str = "mqtt://localhost:1883"
    interval_s: Annotated[float, Meta(ge=0.001, le=86_400)] = 600.0
    trust_clock: bool = False
    spool_readings: Annotated[int, Meta(ge=1, le=10_000_000)] = 600_000
    i2c_device: str = "/dev/i2c-1"
    ads1115_address: I2CAddress = ads1115.DEFAULT_ADDRESS
    air: Air = field(default_factory=Air)
    soil: Soil = field(default_factory=Soil)
    gas: Gas = field(default_factory=Gas)
    rain: Rain = field(default_factory=Rain)
    leaf: Leaf = field(default_factory=Leaf)

    def __post_init__(self) -> None:
        if self.gas.enabled and self.leaf.enabled and self.gas.channel == self.leaf.channel:
            raise ValueError("gas.channel and leaf.channel must differ")


def load_settings(directory: Path, **flags: object) -> Settings:
    """Flags override the file, which overrides the SITE/NODE of the MQTT username."""
    path = directory / SETTINGS_FILE
    enrolled = _enrolled_names()
    written = enrolled | _read_toml(path)
    _validated(written, str(path))
    given = written | {name: value for name, value in flags.items() if value is not None}
    if "node" not in given:
        given["node"] = _own_name(directory)
    settings = _validated(given, "The command line")
    names = {"site": wire.checked_name(settings.site), "node": wire.checked_name(settings.node)}
    if enrolled and names != enrolled:
        raise UsageError(
            f"This node is called {settings.site}/{settings.node}, but its credentials are those "
            f"of {enrolled['site']}/{enrolled['node']}. Drop the name, or enrol under it."
        )
    mqtt.parse_url(settings.mqtt)
    return settings


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None


def _validated(values: dict[str, Any], source: str) -> Settings:
    try:
        return msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"{source}: {str(error).replace('$.', '')}") from None


def _enrolled_names() -> dict[str, str]:
    login = mqtt.login_from_environment()
    site, _, node = login.username.partition("/") if login else ("", "", "")
    return {"site": site, "node": node} if node else {}


def _own_name(directory: Path) -> str:
    """Made once. A host name alone won't do: every new Pi has the same one."""
    path = directory / NAME_FILE
    if not path.exists():
        host = re.split(r"[^\w-]", socket.gethostname())[0][:32].strip("-") or "node"
        write_durably(path, f"{host}-{secrets.token_hex(2)}\n".encode())
    return path.read_text(encoding="utf-8").strip()
