"""Messages wait on disk until Apprise has delivered them, so an outage or restart loses none."""

import logging
import os
import re
import sqlite3
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import msgspec

from orchard_app.settings import SETTINGS_FILE, Recipient
from orchard_app.settings.checks import label
from orchard_core.errors import UsageError
from orchard_ingest.database import Database

if TYPE_CHECKING:
    from apprise import Apprise

FIRST_RETRY_S = 30
LONGEST_RETRY_S = 1800
MAX_ATTACHED_BYTES = 14_000_000  # Base64 makes 19 MB of this; many mail servers stop at 20.

_VARIABLE = re.compile(r"\$\{(\w+)\}")
log = logging.getLogger(__name__)


class Message(msgspec.Struct, frozen=True):
    title: str
    body: str
    attachments: tuple[str, ...] = ()  # Within the orchard's folder, the most wanted first.


def post(connection: sqlite3.Connection, recipients: Iterable[str], message: Message) -> None:
    """Queue a message within the transaction that notes its cause as dealt with."""
    connection.executemany(
        "INSERT INTO outbox (recipient, message) VALUES (?, ?)",
        [(recipient, msgspec.json.encode(message)) for recipient in recipients],
    )


class Courier:
    def __init__(self, database: Database, recipients: Sequence[Recipient]) -> None:
        self._database = database
        self._channels = {recipient.name: _channel(recipient) for recipient in recipients}

    def deliver(self, now: datetime) -> None:
        """Try every message that is due. One recipient's outage never holds up another's mail."""
        for recipient in self._channels:
            for row_id, message in self._due(recipient, now.timestamp()):
                if self._send(recipient, message):
                    with self._database.transaction() as connection:
                        connection.execute("DELETE FROM outbox WHERE id = ?", [row_id])
                else:
                    log.warning("Could not send %r to %s; will retry.", message.title, recipient)

    def _due(self, recipient: str, now_s: float) -> list[tuple[int, Message]]:
        """Claims the messages, so that a second server on this folder leaves them alone."""
        with self._database.transaction() as connection:
            rows = connection.execute(
                "UPDATE outbox SET attempts = attempts + 1, tried_at = ?1 WHERE recipient = ?2"
                # abs() keeps a clock that was set back from stalling the retries.
                " AND abs(?1 - tried_at) >= min(?3 << min(attempts - 1, 16), ?4)"
                " RETURNING id, message",
                (now_s, recipient, FIRST_RETRY_S, LONGEST_RETRY_S),
            ).fetchall()
        return [(row_id, msgspec.json.decode(body, type=Message)) for row_id, body in sorted(rows)]

    def _send(self, recipient: str, message: Message) -> bool:
        body, attached, room = message.body, [], MAX_ATTACHED_BYTES
        for name in message.attachments:
            path: Path = self._database.path.parent / name
            if path.exists() and path.stat().st_size <= room:
                attached.append(str(path.absolute()))
                room -= path.stat().st_size
            else:
                body += f"\n\n{path.name} is not attached. See Reports on the orchard's page."
        channel = self._channels[recipient]
        return bool(channel.notify(body, message.title, body_format="text", attach=attached))


def _channel(recipient: Recipient) -> "Apprise":
    from apprise import Apprise  # Slow to load, and many orchards have no recipient.

    where = f"{SETTINGS_FILE}: {label('recipients', recipient.name)}url"

    def fill(variable: re.Match[str]) -> str:
        if not (value := os.environ.get(variable[1])):
            raise UsageError(f"{where} needs {variable[1]}. Set it in the environment.")
        return value if variable[0] == recipient.url else quote(value, safe="")

    url, channel = _VARIABLE.sub(fill, recipient.url), Apprise()
    apprise_log = logging.getLogger("apprise")
    apprise_log.disabled = True  # It would print a malformed URL, password and all.
    is_usable = channel.add(url)
    apprise_log.disabled = False
    if not is_usable:
        raise UsageError(
            f"{where} is no Apprise URL. Write it like "
            '"mailtos://me:${MAIL_PASSWORD}@example.org" or "json://HOST:PORT/PATH".'
        )
    return channel
