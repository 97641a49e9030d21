"""Version 1 of the MQTT messages between a node and the bridge."""

import re
from typing import Literal

import msgspec

from orchard_core.errors import UsageError

TOPIC_ROOT = "orchard/v1"

DEFAULT_SITE = "orchard"

TopicKind = Literal["readings", "receipt", "health", "echo"]  # Echo: a round-trip check.


def checked_name(name: str) -> str:
    """A site or node name that is safe in a topic, a broker's access list and a file name."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise UsageError(
            f"{name!r} can't name a site or node. Use up to 64 letters, digits, '_', '-' or '.', "
            "starting with a letter or digit."
        )
    return name


def topic(site: str, node: str, kind: TopicKind) -> str:
    return f"{TOPIC_ROOT}/{site}/{node}/{kind}"


class Reading(msgspec.Struct, omit_defaults=True, gc=False):
    """One sample of every sensor. `time` is Unix seconds; `seq` counts from 1 within a boot."""

    seq: int
    time: float
    air_temp_c: float | None = None
    humidity_pct: float | None = None
    pressure_hpa: float | None = None
    soil_temp_c: float | None = None
    gas_ppm: float | None = None
    rain_mm: float | None = None
    leaf_wet_pct: float | None = None
    gas_volts: float | None = None
    gas_rs_ohm: float | None = None
    time_uncertain: bool = False  # The clock was never set during this boot.


class Readings(msgspec.Struct):
    boot: str
    readings: list[Reading]


class Receipt(msgspec.Struct):
    """Inclusive ranges of `seq` that the node may now delete."""

    boot: str
    seqs: list[tuple[int, int]]


class Health(msgspec.Struct):
    """A node's retained state. Its last will is `{"online": false}`."""

    online: bool
    time: float | None = None
    version: str | None = None
    interval_s: float | None = None
    spool_depth: int | None = None
    dropped_readings: int | None = None
    faults: dict[str, str] = {}  # Sensor or part -> what is wrong with it.
    notes: dict[str, str] = {}  # Sensor -> why a value is missing though nothing is wrong.
