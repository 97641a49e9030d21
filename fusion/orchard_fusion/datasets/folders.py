"""Reads photos that are sorted into a folder for each class: [SPLIT/][ORGAN/]CLASS/photo."""

from collections.abc import Sequence
from pathlib import Path

from orchard_core.errors import InputError
from orchard_fusion.datasets.names import ORGAN_WORDS, SPLIT_WORDS, fold, read_label
from orchard_fusion.media import PHOTO_SUFFIXES, find_media
from orchard_models.examples import Example

NO_CLASS_WORDS = {"images", "photos", "apple", "apples", *ORGAN_WORDS, *SPLIT_WORDS}


def find_photos(root: Path) -> list[Path]:
    return [path for path in find_media(root) if path.suffix.lower() in PHOTO_SUFFIXES]


def split_among(names: Sequence[str]) -> str:
    return next((SPLIT_WORDS[fold(name)] for name in names if fold(name) in SPLIT_WORDS), "")


def read_class_folders(root: Path) -> list[Example]:
    return [_example(photo, root) for photo in find_photos(root)]


def _example(photo: Path, root: Path) -> Example:
    folders = photo.relative_to(root).parts[:-1]
    classes = [name for name in folders if fold(name) not in NO_CLASS_WORDS]
    if not any(map(fold, classes)):
        raise InputError(
            f"{photo} lies in no folder that names its class. Sort the photos into folders such "
            f"as {root / 'healthy'} and {root / 'scab'}, or name the folder above."
        )
    if len(classes) > 1:
        raise InputError(
            f"{photo}: is its class {classes[0]!r} or {classes[-1]!r}? Keep one level of class "
            "folders, and name each site's folder on its own."
        )
    label = read_label(classes[0])
    organ = next((ORGAN_WORDS[fold(name)] for name in folders if fold(name) in ORGAN_WORDS), "")
    return Example(photo, label.organ or organ, label.diseases, split=split_among(folders))
