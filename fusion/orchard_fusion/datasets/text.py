"""Reads the text files that describe labelled photos."""

from pathlib import Path, PureWindowsPath

from orchard_core.errors import InputError
from orchard_core.text import decode_text

MAX_BYTES = 1_000_000_000


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over 1 GB. Split it, and name each part.")
    text = decode_text(path.read_bytes())
    if text is None:
        raise InputError(f"{path} is no text file. Save it as CSV or JSON, in UTF-8.")
    return text


def beside(file: Path, name: str) -> Path:
    """What a name in `file` points to, also when it was written on Windows."""
    return file.parent / PureWindowsPath(name).as_posix()
