"""Finds out how a path holds its labelled photos."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from orchard_core.errors import InputError, UsageError
from orchard_fusion.datasets.annotations import Locate, read_annotations
from orchard_fusion.datasets.folders import find_photos, read_class_folders
from orchard_fusion.datasets.index import read_index
from orchard_fusion.datasets.names import NOT_APPLE_NAMES
from orchard_fusion.datasets.organs import with_organs
from orchard_fusion.datasets.splits import with_split
from orchard_models.examples import Example

log = logging.getLogger(__name__)


def read_examples(path: Path) -> list[Example]:
    """From an index, LabelMe or COCO files, or class folders. Each has an organ, site and split."""
    root = path if path.is_dir() else path.parent
    if path.is_file() and root.name == "annotations":  # COCO's photos lie beside that folder.
        root = root.parent
    examples = _read_as_given(path, root)
    if not examples:
        raise InputError(
            f"{path} holds no labelled photos: no index.csv, LabelMe or COCO file, or class folder."
        )
    site = root.resolve().name
    return with_organs([with_split(replace(e, source=e.source or site)) for e in examples])


def select_examples(
    examples: Sequence[Example], splits: Collection[str], sources: Collection[str] = ()
) -> list[Example]:
    """The examples in these splits and, if any are named, of these sources."""
    present = sorted({example.source for example in examples})
    if unknown := [name for name in sources if name not in present]:
        raise UsageError(f"No source {unknown[0]!r}. The photos have {', '.join(present)}.")
    chosen = [e for e in examples if e.split in splits and e.source in (sources or present)]
    if not chosen:
        raise UsageError(f"None of these photos is in the split {' or '.join(splits)}.")
    log.warning("%s photos (%s): %s", f"{len(chosen):,}", ", ".join(splits), _classes(chosen))
    return chosen


def _classes(examples: list[Example]) -> str:
    """Shown before any work, so that a misread label does not pass for a new disease."""
    counts: Counter[str] = Counter()
    for example in examples:
        if example.organ in NOT_APPLE_NAMES:
            counts[example.organ] += 1
        else:
            counts.update(
                ["unlabelled"] if example.diseases is None else example.diseases or ["healthy"]
            )
    return ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items()))


def _read_as_given(path: Path, root: Path) -> list[Example]:
    if path.suffix.lower() == ".json":
        return read_annotations(path, root, _locator(root))
    if not path.is_dir():
        return read_index(path)
    if (path / "index.csv").exists():
        return read_index(path / "index.csv")
    files, locate = sorted(path.rglob("[!.]*.json")), _locator(root)
    outlined = [example for file in files for example in read_annotations(file, root, locate)]
    if not outlined:
        return read_class_folders(path)
    if unused := _without_annotation(path, outlined):
        log.warning("Left out: %d photos with no annotation, such as %s", len(unused), unused[0])
    return outlined


def _without_annotation(root: Path, outlined: list[Example]) -> list[Path]:
    used = {example.image.resolve() for example in outlined if isinstance(example.image, Path)}
    return [photo for photo in find_photos(root) if photo.resolve() not in used]


def _locator(root: Path) -> Locate:
    """Exports keep their photos in all sorts of places, so a unique file name is enough."""
    by_name = defaultdict(list)
    for photo in find_photos(root):
        by_name[photo.name].append(photo)

    def locate(stated: Path) -> Path:
        others = by_name[stated.name]
        return others[0] if len(others) == 1 and not stated.exists() else stated

    return locate
