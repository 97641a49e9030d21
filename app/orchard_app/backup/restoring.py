"""Brings a backup back. It never writes over anything."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from orchard_app.backup.layout import FILES, FORMAT_VERSION, MANIFEST, POINTS, Copied, Manifest
from orchard_app.backup.points import load_points, measurements
from orchard_app.settings import load_settings
from orchard_core.errors import InputError, ServerError, UsageError
from orchard_ingest.influx import DATABASE_VARIABLE, Influx

LONGEST_MANIFEST_BYTES = 65_536


def restore_backup(
    path: Path, directory: Path, influx_url: str | None, *, files_only: bool = False
) -> Copied:
    """Everything is unpacked and checked first, so a damaged backup leaves the folder empty."""
    directory.mkdir(parents=True, exist_ok=True)
    if any(entry.name != "lost+found" for entry in directory.iterdir()):
        raise UsageError(f"{directory} is not empty. Restore into a new folder.")
    with tempfile.TemporaryDirectory(dir=directory) as staging:
        files, points = _unpack(path, Path(staging)), None
        orchard, points_file = Path(staging, FILES), Path(staging, POINTS)
        orchard.mkdir(exist_ok=True)
        if points_file.exists() and not files_only:
            url = influx_url or load_settings(orchard).servers.influx
            points = _restore_points(points_file, url)
        for entry in orchard.iterdir():
            entry.rename(directory / entry.name)
    return Copied(files, points)


def _unpack(path: Path, staging: Path) -> int:
    with _opened(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        needed, free = sum(m.file_size for m in members), shutil.disk_usage(staging).free
        if needed > free:
            raise InputError(
                f"{path} unpacks to {needed // 10**6:,} MB, but {free // 10**6:,} MB are free."
            )
        for member in members:
            unpacked = Path(archive.extract(member, staging))  # Never outside `staging`.
            unpacked.chmod(member.external_attr >> 16 & 0o666 | 0o600)
        return sum(member.filename.startswith(FILES) for member in members)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            with archive.open(MANIFEST) as file:
                manifest = msgspec.json.decode(file.read(LONGEST_MANIFEST_BYTES), type=Manifest)
            if manifest.version > FORMAT_VERSION:
                raise InputError(
                    f"{path} was written by Orchardwatch {manifest.written_by}. Upgrade this one."
                )
            yield archive
    except KeyError:
        raise InputError(f"{path} is not a backup that `orchard backup` wrote.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or no backup: {error}") from None


def _restore_points(points_file: Path, url: str) -> int:
    if not url:
        raise UsageError(
            "This backup's readings belong in InfluxDB. Give its address with --influx, "
            "or leave them out with --files-only."
        )
    with closing(Influx(url)) as influx, points_file.open("rb") as file:
        if measurements(influx):
            raise UsageError(
                f"The InfluxDB database {influx.database} already holds data. Keep that with "
                f"--files-only, or name an empty one in {DATABASE_VARIABLE}."
            )
        try:
            return load_points(influx, file)
        except ServerError as error:
            raise ServerError(f"{error} Empty the database before you try again.") from None
