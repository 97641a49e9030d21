"""Reads orchard.toml. A mistake gets one line that names the key and the fix."""

import tomllib
from pathlib import Path

import msgspec

from orchard_app.settings.schema import Settings
from orchard_core.errors import UsageError

SETTINGS_FILE = "orchard.toml"


def load_settings(directory: Path) -> Settings:
    """The settings in a folder, or the defaults where it has none."""
    path = directory / SETTINGS_FILE
    if not path.exists():
        return Settings()
    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), Settings)
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None
