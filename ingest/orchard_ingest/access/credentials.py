"""MQTT credentials in DIR/mqtt, as Mosquitto's own files, which the embedded broker reads too.

A node's username is SITE/NODE. The server's has no slash.
"""

import hashlib
import hmac
import os
import secrets
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from orchard_core import wire
from orchard_core.errors import UsageError
from orchard_core.files import PRIVATE, write_durably
from orchard_core.mqtt import PASSWORD_VARIABLE, USERNAME_VARIABLE, Login

FOLDER = "mqtt"
SERVER_USERNAME = "orchard-server"
NODE_WRITES: tuple[wire.TopicKind, ...] = ("readings", "health", "echo")
NODE_READS: tuple[wire.TopicKind, ...] = ("receipt", "echo")
HASH_ROUNDS = 101  # Mosquitto's default. Passwords are 192 random bits, so more would add nothing.


def node_username(site: str, node: str) -> str:
    return f"{wire.checked_name(site)}/{wire.checked_name(node)}"


def topics(username: str, *, writing: bool) -> list[str]:
    """The topic filters that a user may publish or subscribe to."""
    site, _, node = username.partition("/")
    if not node:
        return [f"{wire.TOPIC_ROOT}/#"]
    return [wire.topic(site, node, kind) for kind in (NODE_WRITES if writing else NODE_READS)]


def environment_lines(login: Login) -> str:
    """For a shell, systemd or Docker alike."""
    return f"{USERNAME_VARIABLE}={login.username}\n{PASSWORD_VARIABLE}={login.password}\n"


class Credentials:
    """Only hashes of the nodes' passwords are kept. Changes by other processes show at once."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._folder = directory / FOLDER
        self._passwords_file = self._folder / "passwords"
        self.server_login_file = self._folder / "server.env"
        self._loaded: dict[str, str] = {}
        self._loaded_stamp: tuple[int, ...] = ()
        self._verified: dict[Login, str] = {}

    def __contains__(self, username: str) -> bool:
        return username in self._hashes()

    def nodes(self) -> list[str]:
        return sorted(username for username in self._hashes() if "/" in username)

    def verify(self, login: Login) -> bool:
        stored = self._hashes().get(login.username)
        if (
            stored
            and self._verified.get(login) != stored
            and _matches(stored, login.password or "")
        ):
            self._verified[login] = stored  # The embedded broker asks again at each message.
        return stored is not None and self._verified.get(login) == stored

    @contextmanager
    def enrolling(
        self, usernames: Sequence[str], *, replace: bool = False
    ) -> Iterator[list[Login]]:
        """New logins, which come into force once the block has handed them over without error."""
        with self._changing() as hashes:
            if not replace and (taken := [name for name in usernames if name in hashes]):
                raise UsageError(
                    f"{', '.join(taken)} is already enrolled. --replace gives it a new password, "
                    "and locks it out until it has that."
                )
            logins = [Login(name, secrets.token_hex(24)) for name in dict.fromkeys(usernames)]
            yield logins
            hashes |= {login.username: _hashed(login.password or "") for login in logins}

    def enrol_server(self, *, replace: bool = False) -> None:
        """Make the login that our services use towards Mosquitto, unless they have one."""
        if replace or SERVER_USERNAME not in self or not self.server_login_file.exists():
            with self.enrolling([SERVER_USERNAME], replace=True) as (login,):
                self._write(self.server_login_file, environment_lines(login))

    def revoke(self, usernames: Sequence[str]) -> None:
        with self._changing() as hashes:
            if unknown := [name for name in usernames if name not in hashes]:
                raise UsageError(f"{', '.join(unknown)} is not enrolled. See --list.")
            for name in set(usernames):
                del hashes[name]

    def _hashes(self) -> dict[str, str]:
        try:
            status = self._passwords_file.stat()
        except FileNotFoundError:
            return {}
        if (stamp := (status.st_ino, status.st_mtime_ns, status.st_size)) != self._loaded_stamp:
            lines = self._passwords_file.read_text("utf-8", "replace").splitlines()
            self._loaded = dict(line.split(":", 1) for line in lines if ":" in line)
            self._loaded_stamp = stamp
        return self._loaded

    @contextmanager
    def _changing(self) -> Iterator[dict[str, str]]:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        lock_file = self._folder / "enrol.lock"
        with FileLock(lock_file):
            self._hand_to_owner(self._folder)
            self._hand_to_owner(lock_file)
            self._loaded_stamp = ()
            hashes = dict(self._hashes())
            yield hashes
            # The access list goes first: Mosquitto is reloaded when the passwords change.
            self._write(self._folder / "acl", "".join(map(_access_rules, hashes)))
            lines = (f"{username}:{hashed}\n" for username, hashed in hashes.items())
            self._write(self._passwords_file, "".join(lines))

    def _write(self, path: Path, text: str) -> None:
        write_durably(path, text.encode(), PRIVATE)
        self._hand_to_owner(path)

    def _hand_to_owner(self, path: Path) -> None:
        """After `sudo orchard enrol`, the broker must still be able to read the files."""
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            owner = self._directory.stat()
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def _access_rules(username: str) -> str:
    rules = [f"topic write {topic}\n" for topic in topics(username, writing=True)]
    rules += [f"topic read {topic}\n" for topic in topics(username, writing=False)]
    return f"user {username}\n{''.join(rules)}\n"


def _hashed(password: str, salt: bytes | None = None, rounds: int = HASH_ROUNDS) -> str:
    """As mosquitto_passwd writes it."""
    salt = salt or secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, rounds)
    return f"$7${rounds}${b64encode(salt).decode()}${b64encode(digest).decode()}"


def _matches(stored: str, password: str) -> bool:
    with suppress(ValueError, TypeError):
        _, _, rounds, salt, _ = stored.split("$")
        return hmac.compare_digest(stored, _hashed(password, b64decode(salt), int(rounds)))
    return False
