"""What a backup holds, and under which names."""

from typing import NamedTuple

import msgspec

FORMAT_VERSION = 1
MANIFEST = "orchardwatch-backup.json"
FILES = "files/"
POINTS = "influxdb.lp"


class Manifest(msgspec.Struct):
    version: int
    written_by: str


class Copied(NamedTuple):
    files: int
    points: int | None  # None without InfluxDB.

    def __str__(self) -> str:
        points = "" if self.points is None else f" and {self.points:,} InfluxDB points"
        return f"{self.files:,} files{points}"
