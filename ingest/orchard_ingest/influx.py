"""The one InfluxDB client. `/write` and `/query` with InfluxQL serve 1.6, 1.8 and 2.x alike."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

import msgspec
import urllib3

from orchard_core.errors import ServerError, UsageError

DATABASE_VARIABLE = "ORCHARD_INFLUX_DATABASE"
TOKEN_VARIABLE = "ORCHARD_INFLUX_TOKEN"
USERNAME_VARIABLE = "ORCHARD_INFLUX_USERNAME"
PASSWORD_VARIABLE = "ORCHARD_INFLUX_PASSWORD"
CA_FILE_VARIABLE = "ORCHARD_INFLUX_CA_FILE"

CONNECT_TIMEOUT_MS = 3_000
READ_TIMEOUT_MS = 60_000

_NAME_ESCAPES = str.maketrans({",": r"\,", "=": r"\=", " ": r"\ ", "\n": r"\ ", "\\": "/"})
_STRING_ESCAPES = str.maketrans({'"': r"\"", "\\": r"\\", "\n": " "})


class RefusedError(ServerError):
    """InfluxDB will never take some of these points. It has kept the others."""


class Series(msgspec.Struct):
    name: str = ""
    tags: dict[str, str] = {}
    columns: list[str] = []
    values: list[list[Any]] = []
    partial: bool = False  # The next chunk goes on with this series.


class _Result(msgspec.Struct):
    series: list[Series] = []
    error: str = ""


class _Answer(msgspec.Struct):
    results: list[_Result] = []
    error: str = ""


def escape_tag(text: str) -> str:
    """Line protocol can't carry a backslash or line break in a tag: they become / and a space."""
    return text.translate(_NAME_ESCAPES)


def line(
    measurement: str,
    tags: Mapping[str, str],
    fields: Mapping[str, float | str | bool | None],
    time: datetime,
) -> str:
    """One point. Numbers are always floats, so types never conflict; None and NaN are left out."""
    key = [measurement] + [f"{name}={escape_tag(tag)}" for name, tag in sorted(tags.items()) if tag]
    texts = [
        f"{name}={_field(value)}"
        for name, value in fields.items()
        if value is not None and value == value
    ]
    return f"{','.join(key)} {','.join(texts)} {round(time.timestamp() * 1000)}"


def _field(value: float | str | bool) -> str:
    if isinstance(value, str):
        return f'"{value.translate(_STRING_ESCAPES)}"'
    return str(value) if isinstance(value, bool) else repr(float(value))


def node_filter(nodes: Sequence[str]) -> tuple[str, dict[str, str]]:
    """A condition that matches any of one or more nodes, and its parameters."""
    params = {f"n{number}": node for number, node in enumerate(nodes)}
    return _any_of([f"node = ${name}" for name in params]), params


def _any_of(conditions: Sequence[str]) -> str:
    """As a balanced tree: InfluxDB's time for a chain of ORs grows with its length squared."""
    if len(conditions) == 1:
        return conditions[0]
    middle = len(conditions) // 2
    return f"({_any_of(conditions[:middle])} OR {_any_of(conditions[middle:])})"


class Influx:
    """Thread-safe and synchronous, with times in Unix milliseconds. Failure is a ServerError."""

    def __init__(self, url: str) -> None:
        from influxdb_client import InfluxDBClient  # Takes most of a second.

        self.url = _checked_url(url)
        self.database = os.environ.get(DATABASE_VARIABLE) or "orchard"
        self._client = InfluxDBClient(
            self.url,
            timeout=(CONNECT_TIMEOUT_MS, READ_TIMEOUT_MS),
            ssl_ca_cert=os.environ.get(CA_FILE_VARIABLE) or None,
        )
        self._login = _login_header()

    def close(self) -> None:
        self._client.close()

    def write(self, lines: Iterable[str] | bytes) -> None:
        """Return once the points are stored. The first write creates a missing database."""
        body = lines if isinstance(lines, bytes) else "\n".join(lines).encode()
        if not body:
            return
        status, answer = self._post("/write", body=body)
        if status == 404:
            self.create_database()
            status, answer = self._post("/write", body=body)
        if status == 413 and (middle := body.rfind(b"\n", 0, len(body) // 2 + 1)) > 0:
            self.write(body[:middle])
            self.write(body[middle + 1 :])
        elif status in (400, 413, 422):
            raise RefusedError(f"InfluxDB at {self.url} refused points: {_first_line(answer)}")
        elif status != 204:
            raise self._failure(status, answer)

    def create_database(self) -> None:
        """Long shards suit a few points an hour, kept for years."""
        quoted = self.database.translate(_STRING_ESCAPES)
        self.series(f'CREATE DATABASE "{quoted}" WITH SHARD DURATION 13w NAME autogen')

    def query(self, influxql: str, **params: str | float) -> list[dict[str, Any]]:
        """Every row as a dict of its columns and tags. Write `$name` to bind a parameter."""
        return [
            dict(zip(series.columns, row, strict=True)) | series.tags
            for series in self.series(influxql, **params)
            for row in series.values
        ]

    def series(self, influxql: str, **params: str | float) -> list[Series]:
        """The series of all statements. A database that nothing was written to yet has none."""
        form = [
            ("q", influxql),
            ("params", msgspec.json.encode(params).decode()),
            ("chunked", "true"),  # Otherwise a server's max-row-limit cuts the answer short.
        ]
        status, body = self._post("/query", form=form)
        if status != 200:
            raise self._failure(status, body)
        try:
            chunks = msgspec.json.Decoder(_Answer).decode_lines(body)
        except msgspec.DecodeError:
            raise ServerError(f"{self.url} answers, but not as InfluxDB does.") from None
        results = [result for chunk in chunks for result in chunk.results]
        errors = [chunk.error for chunk in chunks] + [result.error for result in results]
        error = next(filter(None, errors), "")
        if error and not error.startswith("database not found"):
            raise ServerError(f"InfluxDB at {self.url} could not run a query: {error}")
        found = _joined(series for result in results for series in result.series)
        if found and found[-1].partial:
            raise ServerError(f"InfluxDB at {self.url} stopped in the middle of an answer.")
        return found

    def _post(
        self, path: str, body: bytes | None = None, form: list[tuple[str, str]] | None = None
    ) -> tuple[int, bytes]:
        from influxdb_client.rest import ApiException

        content_type = "application/x-www-form-urlencoded" if form else "text/plain"
        try:
            response = self._client.api_client.call_api(
                path,
                "POST",
                query_params=[("db", self.database), ("epoch" if form else "precision", "ms")],
                header_params={"Content-Type": content_type} | self._login,
                body=body,
                post_params=form,
                _return_http_data_only=True,
                _preload_content=False,
            )
            return response.status, response.data
        except ApiException as error:
            if error.status:
                return error.status, error.body or b""
            reason = f"{error.reason}. A private CA goes in {CA_FILE_VARIABLE}"
        except urllib3.exceptions.HTTPError as error:
            reason = str(error.__cause__ or error)
        raise ServerError(f"InfluxDB at {self.url} can't be reached: {' '.join(reason.split())}.")

    def _failure(self, status: int, answer: bytes) -> ServerError:
        if status in (401, 403):
            return ServerError(
                f"InfluxDB at {self.url} refuses us ({status}). Check {TOKEN_VARIABLE}, or "
                f"{USERNAME_VARIABLE} and {PASSWORD_VARIABLE}, and their rights on {self.database}."
            )
        return ServerError(f"InfluxDB at {self.url} answered {status}: {_first_line(answer)}")


def _joined(pieces: Iterable[Series]) -> list[Series]:
    joined: list[Series] = []
    for piece in pieces:
        if joined and joined[-1].partial:
            joined[-1].values += piece.values
            joined[-1].partial = piece.partial
        else:
            joined.append(piece)
    return joined


def _first_line(answer: bytes) -> str:
    return answer[:300].decode(errors="replace").strip().partition("\n")[0]


def _checked_url(url: str) -> str:
    if "@" in url or "?" in url:
        raise UsageError(
            "The InfluxDB address takes no credentials or options, which would show in logs. Use "
            f"{TOKEN_VARIABLE}, {USERNAME_VARIABLE}, {PASSWORD_VARIABLE} and {DATABASE_VARIABLE}."
        )
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    except ValueError:
        pass
    raise UsageError(f"{url!r} is no InfluxDB address. Use http://HOST:PORT or https://HOST:PORT.")


def _login_header() -> dict[str, str]:
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        return {"Authorization": f"Token {token}"}
    if username := os.environ.get(USERNAME_VARIABLE):
        login = f"{username}:{os.environ.get(PASSWORD_VARIABLE, '')}"
        return urllib3.make_headers(basic_auth=login, basic_auth_encoding="utf-8")
    return {}
