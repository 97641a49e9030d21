"""Reads an index.csv of labelled photos. Only the columns `image` and `diseases` are needed."""

import csv
import io
from collections.abc import Collection, Iterator
from pathlib import Path

from orchard_core.errors import InputError
from orchard_fusion.datasets.names import (
    NOT_APPLE_NAMES,
    ORGAN_WORDS,
    SPLIT_WORDS,
    fold,
    read_disease_list,
)
from orchard_fusion.datasets.text import beside, read_text
from orchard_models.examples import MASK_TRUST, SEVERITY_RANKS, Example

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 30
NEEDED_COLUMNS = {"image", "diseases"}
COLUMNS = {*NEEDED_COLUMNS, "mask", "mask_by", "source", "split", "organ", "severity_label"}
OTHER_COLUMN_NAMES = {
    **dict.fromkeys(("file", "filename", "path", "photo"), "image"),
    **dict.fromkeys(("disease", "label", "labels"), "diseases"),
    "site": "source",
}
ORGAN_NAMES = ORGAN_WORDS | NOT_APPLE_NAMES


def read_index(path: Path) -> list[Example]:
    """An example's `organ` and `split` are empty where the file does not give them."""
    examples = []
    for line, row in _rows(path):
        try:
            examples.append(_example(path, row))
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
    return examples


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    lines = io.StringIO(read_text(path), newline=None).readlines()
    try:
        start, separator, header = _find_header(path, lines)
        reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
        for cells in reader:
            line, cells = start + reader.line_num, [cell.strip() for cell in cells]
            if not any(cells) or cells[0].startswith("#") or _columns(cells) == header:
                continue
            if any(cells[len(header) :]) or len(cells) <= header.index("diseases"):
                raise InputError(
                    f"{path}, line {line}: it has {len(cells)} cells, the header {len(header)}."
                )
            yield line, dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise InputError(f"{path} is no readable CSV ({error}). Check its quotes.") from error


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:HEADER_WITHIN_LINES]):
        for separator in SEPARATORS:
            header = _columns(next(csv.reader([line], delimiter=separator), []))
            if twice := [name for name in COLUMNS if header.count(name) > 1]:
                raise InputError(f"{path} has two columns named {twice[0]}. Rename one.")
            if set(header) >= NEEDED_COLUMNS:
                return number, separator, header
    raise InputError(f"{path} has no header with the columns image and diseases.")


def _columns(cells: list[str]) -> list[str]:
    names = [fold(cell) for cell in cells]
    spare = {other: name for other, name in OTHER_COLUMN_NAMES.items() if name not in names}
    return [spare.get(name, name) for name in names]


def _example(path: Path, row: dict[str, str]) -> Example:
    if not row["image"]:
        raise ValueError("it names no image.")
    return Example(
        image=beside(path, row["image"]),
        organ=ORGAN_NAMES.get(_choice(row, "organ", ORGAN_NAMES), ""),
        diseases=read_disease_list(row["diseases"]),
        mask=beside(path, row["mask"]) if row["mask"] else None,
        mask_by=_choice(row, "mask_by", MASK_TRUST) or "authors",
        source=row["source"],
        split=SPLIT_WORDS.get(_choice(row, "split", SPLIT_WORDS), ""),
        severity_label=_choice(row, "severity_label", SEVERITY_RANKS),
    )


def _choice(row: dict[str, str], column: str, allowed: Collection[str]) -> str:
    value = fold(row[column])
    if value and value not in allowed:
        raise ValueError(f"{column} is {row[column]!r}. Write one of {', '.join(allowed)}.")
    return value
