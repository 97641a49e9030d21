"""Finds photo and video files, and tells one kind from the other."""

import hashlib
from pathlib import Path

from orchard_core.errors import InputError

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".mov", ".m4v", ".3gp", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".mpg", ".mpeg"}
    | {".ts", ".wmv", ".flv", ".ogv"}
)
SUFFIXES = PHOTO_SUFFIXES | VIDEO_SUFFIXES

_SIGNATURES = {b"\xff\xd8\xff": "JPEG", b"\x89PNG": "PNG", b"II*\0": "TIFF", b"MM\0*": "TIFF"}
_SIGNATURES |= {b"BM": "BMP"}
_BRANDS = dict.fromkeys((b"heic", b"heix", b"mif1", b"msf1"), "HEIF")
_BRANDS |= {b"avif": "AVIF", b"WEBP": "WEBP"}


def find_media(folder: Path) -> list[Path]:
    """The photos and videos at any depth, by name. Hidden files and folders are left out."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )


def photo_format(path: Path) -> str | None:
    """Pillow's name for the format, by content since phones misname files; None if no photo."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} holds no photo or video.")
        with path.open("rb") as file:
            head = file.read(12)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    if not head:
        raise InputError(f"{path} is empty. Copy it from the camera again.")
    signed = (name for signature, name in _SIGNATURES.items() if head.startswith(signature))
    return next(signed, _BRANDS.get(head[8:]))


def content_hash(path: Path) -> str:
    """The same for every copy of a file, whatever its name."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
