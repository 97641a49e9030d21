"""Turns the regions that someone outlined on a photo into its labels and its mask."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from orchard_fusion.arrays import Bytes
from orchard_fusion.datasets.names import fold, read_label
from orchard_models.examples import Example
from orchard_models.spec import LESION, SOUND

MASK_PX = 256
CANVAS_PX = 1024  # Polygons are filled larger, since filling counts their whole rim as inside.


class Region(NamedTuple):
    name: str
    pixels: Bytes | None  # Non-zero inside, at any size, over the whole photo. None for a box.


def fill_polygons(polygons: Iterable[Sequence[object]], width: int, height: int) -> Bytes:
    """Each polygon lists its corners' x and y, in pixels of a photo of that size."""
    canvas = np.zeros((CANVAS_PX, CANVAS_PX), np.uint8)
    for polygon in polygons:
        shares = np.array(polygon, float).reshape(-1, 2) / (width, height)
        corners = (shares.clip(-4, 4) * CANVAS_PX - 0.5).round().astype(np.int32)
        cv2.fillPoly(canvas, [corners], 1)
    return canvas


def outlined_example(photo: Path, regions: Iterable[Region], split: str) -> Example:
    """A region named leaf, fruit, apple or healthy is tissue; any other is a lesion.

    A photo with tissue and no lesion is healthy. One with no region at all has no label.
    """
    mask = np.zeros((MASK_PX, MASK_PX), np.uint8)
    labels, boxed, has_outline = [], False, False
    for name, pixels in regions:
        if not fold(name):  # It would pass for sound tissue.
            raise ValueError(f"a region of {photo.name} has no name. Name its organ or disease.")
        label = read_label(name)
        if label.organ in ("none", "other_plant"):
            continue
        is_tissue = label.diseases == ()
        labels.append(label._replace(organ="fruit") if fold(name) == "apple" else label)
        if pixels is None:
            boxed |= not is_tissue
        else:
            has_outline |= is_tissue
            mask = np.maximum(mask, _covered(pixels) * np.uint8(SOUND if is_tissue else LESION))
    named = tuple(sorted({disease for label in labels for disease in label.diseases or ()}))
    unknown = not named and (not labels or any(label.diseases is None for label in labels))
    return Example(
        image=photo,
        organ=next((label.organ for label in labels if label.organ), ""),
        diseases=None if unknown else named,
        mask=mask if mask.any() and not boxed else None,  # A box overstates a lesion's area.
        mask_by="authors" if has_outline else "authors_lesions_only",
        split=split,
    )


def _covered(pixels: Bytes) -> Bytes:
    inside = (pixels > 0).astype(np.uint8) * 255
    return cv2.resize(inside, (MASK_PX, MASK_PX), interpolation=cv2.INTER_AREA) > 127
