"""The kept originals and their pictures: a folder for each file, named by its content."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from orchard_app.records.entries import Pictures, Record, Source
from orchard_core.files import replacing

PictureKind = Literal["overlay", "thumbnail", "mask", "frame", "surface"]

_SUFFIXES = dict(field.split("_") for field in Pictures._fields)


class PhotoFiles:
    def __init__(self, directory: Path) -> None:
        self._root = directory / "records"

    def original(self, source: Source) -> Path:
        suffix = re.search(r"\.[a-z0-9]{1,5}\Z", source.file_name.lower())
        return self._folder(source) / f"original{suffix[0] if suffix else ''}"

    def picture(self, record: Record, kind: PictureKind) -> Path | None:
        """None where the record has no such picture."""
        path = self._picture_path(record.source, record.finding, kind)
        return path if path.exists() else None

    def keep(self, original: Path, source: Source, findings: Sequence[Pictures]) -> None:
        self._folder(source).mkdir(parents=True, exist_ok=True)
        # An upload may be the only copy, so it is on disk before its record is.
        with original.open("rb") as given, replacing(self.original(source)) as kept:
            shutil.copyfileobj(given, kept)
        for finding, pictures in enumerate(findings):
            for kind, content in zip(_SUFFIXES, pictures, strict=True):
                if content is not None:
                    self._picture_path(source, finding, kind).write_bytes(content)

    def _folder(self, source: Source) -> Path:
        return self._root / source.content_hash[:2] / source.content_hash

    def _picture_path(self, source: Source, finding: int, kind: str) -> Path:
        return self._folder(source) / f"{finding}-{kind}.{_SUFFIXES[kind]}"
