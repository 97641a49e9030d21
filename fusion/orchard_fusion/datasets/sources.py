"""Finds out how a path holds its labelled photos."""

from pathlib import Path

from orchard_fusion.datasets.index import read_index
from orchard_models.examples import Example


def read_examples(path: Path) -> list[Example]:
    return read_index(path / "index.csv" if path.is_dir() else path)
