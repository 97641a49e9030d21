"""Reads orchard.toml. A mistake gets one line that names the key and the fix."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import msgspec

from orchard_app.settings import checks
from orchard_app.settings.schema import FORMAT_VERSION, Settings, Table
from orchard_core.errors import UsageError

SETTINGS_FILE = "orchard.toml"
MAX_SETTINGS_BYTES = 10_000_000


def load_settings(directory: Path) -> Settings:
    """The settings in a folder, or the defaults where it has none."""
    path = directory / SETTINGS_FILE
    if not path.exists():
        return Settings()
    table = _read_toml(path)
    if isinstance(version := table.get("version"), int) and version > FORMAT_VERSION:
        raise UsageError(f"{path}: version = {version} is for a newer Orchardwatch. Upgrade it.")
    if mistake := next(_shape_mistakes(table, Settings, ""), None):
        raise UsageError(f"{path}: {mistake}")
    settings = msgspec.convert(table, Settings)
    if mistake := next(checks.mistakes(settings), None):
        raise UsageError(f"{path}: {mistake}")
    return settings


def _read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_SETTINGS_BYTES:
        raise UsageError(f"{path} is over {MAX_SETTINGS_BYTES:,} bytes, too long for settings.")
    try:
        text = path.read_text("utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except RecursionError:
        raise UsageError(f"{path} nests brackets too deeply. Check its [ and ].") from None
    except tomllib.TOMLDecodeError as error:
        # Only the key is quoted back, since a value may hold a password.
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1] if number else ""
        key = re.match(r"\s*([\w.]+)\s*[=:]", line)
        raise UsageError(
            f"{path}: {f'{key[1]}: ' if key else ''}{error}. Write each key once, as key = value: "
            'text in "straight quotes", 1.5 with a point, dates as 2025-03-28, lists in [ ], '
            "and [[blocks]] above each block."
        ) from None


def _shape_mistakes(table: dict[str, Any], shape: type[Table], where: str) -> Iterator[str]:
    fields = {field.name: field for field in msgspec.structs.fields(shape)}
    for key, value in table.items():
        if key in fields:
            yield from _value_mistakes(value, fields[key].type, where, key)
        elif key in Settings.__struct_fields__:
            yield f"{where}{key} belongs at the top of the file. Move it above the first [section]."
        else:
            yield f"{where}{key!r} is no setting. {checks.suggestion(key, fields)}"
    for key, field in fields.items():
        if field.required and key not in table:
            yield f"{where}{key} is missing. Add {key} = {_expected(field.type)}."


def _value_mistakes(value: object, kind: Any, where: str, key: str) -> Iterator[str]:
    if _is_table(kind):
        if isinstance(value, dict):
            yield from _shape_mistakes(value, kind, f"[{key}] ")
        else:
            yield f"{key} is a section. Write [{key}] on a line, and its keys below."
    elif get_origin(kind) is tuple and _is_table(entry_kind := get_args(kind)[0]):
        if isinstance(value, list) and all(isinstance(entry, dict) for entry in value):
            for number, entry in enumerate(value, 1):
                label = checks.label(key, entry.get("name", number))
                yield from _shape_mistakes(entry, entry_kind, label)
        else:
            yield f"{key} is a list. Write [[{key}]], with double brackets, above each entry."
    else:
        try:
            msgspec.convert(value, kind)
        except msgspec.ValidationError:
            yield f"{where}{key} has a value that can't be used. Write {_expected(kind)}."


def _is_table(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Table)


def _expected(kind: Any) -> str:
    """What to write for a type: its own description, its choices, or those of its first part."""
    if get_origin(kind) is Literal:
        return " or ".join(f'"{choice}"' for choice in get_args(kind))
    for meta in getattr(kind, "__metadata__", ()):
        if meta.description:
            return str(meta.description)
    return _expected(get_args(kind)[0]) if get_args(kind) else "text in quotes"
