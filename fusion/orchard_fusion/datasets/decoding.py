"""Decodes examples to arrays of the model's size, on every core."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from orchard_core.errors import InputError
from orchard_fusion.arrays import Bytes, fit_mask, stretch
from orchard_fusion.drawn import CONDITIONS, draw_leaf
from orchard_fusion.photo import load_photo
from orchard_models.examples import Example, Photos

DRAWN_SOURCE = "drawn"
FIRST_DRAWN_SEED = 1_000_000  # Far from the demo's seeds: it shows leaves that were not trained on.

log = logging.getLogger(__name__)


def decode_photos(examples: Sequence[Example], side_px: int) -> Photos:
    """An unreadable photo or mask is named and left out."""
    images = np.empty((len(examples), side_px, side_px, 3), np.uint8)
    masks = np.zeros(images.shape[:3], np.uint8)

    def decode(row: int) -> bool:
        example = examples[row]
        try:
            images[row] = stretch(read_picture(example), side_px)
            if example.mask is not None:
                masks[row] = fit_mask(read_mask(example.mask), images[row])
        except InputError as error:
            log.warning("Left out: %s", error)
            return False
        return True

    with ThreadPoolExecutor() as pool:
        read = list(pool.map(decode, range(len(examples))))
    if not any(read):
        raise InputError("None of the labelled photos could be read.")
    if all(read):
        return Photos(examples, images, masks)
    return Photos(
        [e for e, ok in zip(examples, read, strict=True) if ok], images[read], masks[read]
    )


def drawn_examples(count: int, side_px: int) -> list[Example]:
    examples = []
    for number in range(count):
        condition = CONDITIONS[number % len(CONDITIONS)]
        picture, mask = draw_leaf(condition, FIRST_DRAWN_SEED + number, size_px=side_px)
        diseases = () if condition == "healthy" else (condition,)
        examples.append(Example(picture, "leaf", diseases, mask, "drawn", DRAWN_SOURCE))
    return examples


def read_picture(example: Example) -> Bytes:
    return load_photo(example.image).picture if isinstance(example.image, Path) else example.image


def read_mask(mask: Path | Bytes) -> Bytes:
    if not isinstance(mask, Path):
        return mask
    try:
        with Image.open(mask) as image:
            values = np.asarray(image)
    except OSError as error:
        raise InputError(f"{mask}: the mask can't be read ({error}).") from error
    if values.ndim != 2 or values.max() == 255 or values.dtype != np.uint8:
        raise InputError(f"{mask}: a mask holds 0 background, 1 sound tissue and 2 lesion.")
    return values
