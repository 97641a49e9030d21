"""An orchard's settings, kept in DIR/orchard.toml."""

from orchard_app.settings.reading import SETTINGS_FILE, load_settings
from orchard_app.settings.schema import Block, Recipient, Schedule, Servers, Settings

__all__ = [
    "SETTINGS_FILE",
    "Block",
    "Recipient",
    "Schedule",
    "Servers",
    "Settings",
    "load_settings",
]
