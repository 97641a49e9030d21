"""Reads an index.csv of labelled photos."""

import csv
from pathlib import Path

from orchard_models.examples import Example


def read_index(path: Path) -> list[Example]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [
            Example(
                image=path.parent / row["image"],
                organ=row["organ"],
                diseases=None if row["diseases"] == "?" else tuple(sorted(row["diseases"].split())),
                mask=path.parent / row["mask"] if row["mask"] else None,
                mask_by=row["mask_by"],
                source=row["source"],
                split=row["split"],
                severity_label=row["severity_label"],
            )
            for row in csv.DictReader(file)
        ]
