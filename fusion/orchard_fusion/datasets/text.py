"""Reads the text files that describe labelled photos."""

from pathlib import Path, PureWindowsPath

import chardet

from orchard_core.errors import InputError

MAX_BYTES = 1_000_000_000
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over 1 GB. Split it, and name each part.")
    content = path.read_bytes()
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    if not found["encoding"]:
        raise InputError(f"{path} is no text file. Save it as CSV or JSON, in UTF-8.")
    return content.decode(found["encoding"], errors="replace")


def beside(file: Path, name: str) -> Path:
    """What a name in `file` points to, also when it was written on Windows."""
    return file.parent / PureWindowsPath(name).as_posix()
