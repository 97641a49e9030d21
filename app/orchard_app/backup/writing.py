"""Writes a backup, also while the server runs."""

import os
import sqlite3
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from orchard_app.backup.layout import FILES, FORMAT_VERSION, MANIFEST, POINTS, Copied, Manifest
from orchard_app.backup.points import dump_points
from orchard_core import __version__
from orchard_core.errors import InputError
from orchard_core.files import DRAFT_SUFFIX, PRIVATE, replacing
from orchard_ingest.influx import Influx

NAME_PREFIX = "orchard-backup-"
SQLITE_HEADER = b"SQLite format 3\0"
# What belongs to the running processes, and earlier backups.
LEFT_OUT = (
    "*-wal",
    "*-shm",
    "*-journal",
    "*.lock",
    f".*{DRAFT_SUFFIX}",
    "embedded-broker.url",
    "bridge.id",
    f"{NAME_PREFIX}*.zip",
)
LEFT_OUT_FOLDERS = ("uploads", "lost+found")
ALREADY_PACKED = {".jpg", ".jpeg", ".png", ".heic", ".webp", ".mp4", ".mov", ".pdf", ".onnx"}


def write_backup(directory: Path, path: Path, influx: Influx | None) -> Copied:
    """The file appears only when it is whole. It holds credentials, so only its owner reads it."""
    with (
        replacing(path, PRIVATE) as file,
        zipfile.ZipFile(
            file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive,
    ):
        archive.writestr(MANIFEST, msgspec.json.encode(Manifest(FORMAT_VERSION, __version__)))
        # Databases go first, so that every picture that a record names is found afterwards.
        databases = set(filter(_is_database, _files(directory)))
        for database in sorted(databases):
            _add_snapshot(archive, database, _member(directory, database), scratch=path.parent)
        for other in _files(directory):
            if other not in databases:
                packed = zipfile.ZIP_STORED if other.suffix.lower() in ALREADY_PACKED else None
                with suppress(FileNotFoundError):
                    archive.write(other, _member(directory, other), packed)
        files, points = len(archive.infolist()) - 1, None
        if influx:
            with archive.open(POINTS, "w", force_zip64=True) as member:
                points = dump_points(influx, member)
    return Copied(files, points)


def _files(directory: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    for folder, subfolders, names in os.walk(directory, onerror=fail, followlinks=True):
        if Path(folder) == directory:
            subfolders[:] = [name for name in subfolders if name not in LEFT_OUT_FOLDERS]
        for path in (Path(folder, name) for name in sorted(names)):
            if path.is_file() and not any(map(path.match, LEFT_OUT)):
                yield path


def _member(directory: Path, path: Path) -> str:
    return FILES + path.relative_to(directory).as_posix()


def _is_database(path: Path) -> bool:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return file.read(len(SQLITE_HEADER)) == SQLITE_HEADER
    return False


def _add_snapshot(archive: zipfile.ZipFile, database: Path, member: str, scratch: Path) -> None:
    """A plain copy would miss what is still in the log, or tear a transaction."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        snapshot = Path(folder, "snapshot")
        try:
            with (
                closing(sqlite3.connect(database, timeout=30)) as source,
                closing(sqlite3.connect(snapshot)) as copy,
            ):
                source.execute("PRAGMA user_version")  # On a locked file `backup` waits for ever.
                source.backup(copy)
        except sqlite3.Error as error:
            raise InputError(f"Can't copy {database}: {error}.") from None
        snapshot.chmod(database.stat().st_mode)
        archive.write(snapshot, member)
