"""Every key of orchard.toml, with its type, its default and what to write when it is wrong."""

from collections.abc import Iterable
from datetime import date
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta

from orchard_agronomy.stages import STAGES, BlightHistory, Stage

FORMAT_VERSION = 1

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
AlertKind = Literal["infection", "frost", "silent_node", "severity"]

Name = Annotated[
    str,
    Meta(max_length=100, pattern=r"^\S([^\x00-\x1f]*\S)?\Z"),
    Meta(description='a name of 1 to 100 characters in quotes, such as "North"'),
]
Names = Annotated[tuple[Name, ...], Meta(description='a list of names, such as ["one", "two"]')]
Latitude = Annotated[float, Meta(ge=-90, le=90)]
Longitude = Annotated[float, Meta(ge=-180, le=180)]
Point = Annotated[
    tuple[Latitude, Longitude],
    Meta(description="[latitude, longitude] in degrees, such as [46.401, 6.232]"),
]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt key is an error, never a silent default."""


class Servers(Table, frozen=True):
    """Without an address, the embedded broker and SQLite do the job."""

    mqtt: Annotated[str, Meta(description='"mqtt://HOST:PORT" or "mqtts://HOST:PORT"')] = ""
    mqtt_listen: Annotated[str, Meta(description='"ADDRESS:PORT", such as "0.0.0.0:1883"')] = ""
    kafka: Annotated[str, Meta(description='"HOST:PORT", or several joined by commas')] = ""
    influx: Annotated[str, Meta(description='"http://HOST:PORT" or "https://HOST:PORT"')] = ""


class Web(Table, frozen=True):
    host: Annotated[str, Meta(description='an address in quotes, such as "0.0.0.0"')] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535, description="a port number, such as 8000")] = 8000


class Block(Table, frozen=True):
    name: Name
    cultivar: str = ""
    centre: Point | None = None
    outline: Annotated[
        tuple[Point, ...], Meta(description="three or more [latitude, longitude] corners")
    ] = ()
    nodes: Names = ()
    stages: Annotated[
        dict[Stage, date],
        Meta(description=f"dates such as {{ green_tip = 2025-03-28 }} for {', '.join(STAGES)}"),
    ] = {}
    blight_history: BlightHistory = "nearby"


class Schedule(Table, frozen=True):
    name: Name
    every: Literal["day", "week"] | None = None
    on: Weekday | None = None
    at: Annotated[
        str,
        Meta(pattern=r"^([01]?\d|2[0-3]):[0-5]\d\Z"),
        Meta(description='a time of day in quotes, such as "06:30"'),
    ] = ""
    cron: Annotated[str, Meta(description='five cron fields, such as "0 6 * * mon,thu"')] = ""
    to: Names | None = None  # Every recipient.

    @property
    def cron_expression(self) -> str:
        if self.cron:
            return self.cron
        hour, minute = map(int, (self.at or "06:00").split(":"))
        weekday = (self.on or "monday")[:3] if self.every == "week" else "*"
        return f"{minute} {hour} * * {weekday}"


class Recipient(Table, frozen=True):
    name: Name
    url: Annotated[
        str, Meta(description='an Apprise URL, such as "mailtos://me:${MAIL_PASSWORD}@example.org"')
    ]
    alerts: Annotated[
        tuple[AlertKind, ...], Meta(description=f"a list of any of {list(get_args(AlertKind))}")
    ] = get_args(AlertKind)


class Alerts(Table, frozen=True):
    severity_pct: Annotated[
        float, Meta(gt=0, le=100, description="a percentage above 0, such as 10")
    ] = 10.0


class Cleaning(Table, frozen=True):
    rule: Literal["robust", "plain"] = "robust"


class Settings(Table, frozen=True):
    version: Annotated[int, Meta(description=str(FORMAT_VERSION))] = FORMAT_VERSION
    name: Name = "Orchard"
    notice: str = ""  # Stands at the top of every report.
    timezone: Annotated[str, Meta(description='a zone name, such as "Europe/Zurich"')] = ""
    dry_hours: Annotated[int, Meta(ge=1, le=48, description="whole hours from 1 to 48")] = 8
    model: Annotated[str, Meta(description='a model file, such as "own.onnx"')] = ""
    servers: Servers = Servers()
    web: Web = Web()
    blocks: tuple[Block, ...] = ()
    schedules: tuple[Schedule, ...] = ()
    recipients: tuple[Recipient, ...] = ()
    alerts: Alerts = Alerts()
    cleaning: Cleaning = Cleaning()

    @property
    def stated_zone(self) -> ZoneInfo | None:
        """The zone for reading times that carry none. It is never guessed."""
        return ZoneInfo(self.timezone) if self.timezone else None

    @property
    def zone(self) -> ZoneInfo:
        """The zone for showing times and for schedules."""
        return self.stated_zone or ZoneInfo("UTC")

    def all_blocks(self, nodes: Iterable[str]) -> list[Block]:
        """The blocks, then each node that no block names as a block of its own."""
        taken = {name for block in self.blocks for name in (block.name, *block.nodes)}
        strays = sorted(set(nodes) - taken)
        return [*self.blocks, *(Block(name=node, nodes=(node,)) for node in strays)]

    def overridden(self, **addresses: str | None) -> "Settings":
        """These settings with the server addresses that flags gave, named as in `Servers`."""
        given = {name: address for name, address in addresses.items() if address}
        return msgspec.structs.replace(self, servers=msgspec.structs.replace(self.servers, **given))
