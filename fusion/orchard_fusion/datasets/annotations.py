"""Reads LabelMe and COCO files."""

import io
import math
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from PIL import Image

from orchard_core.errors import InputError
from orchard_fusion.arrays import Bytes
from orchard_fusion.datasets.folders import split_among
from orchard_fusion.datasets.names import fold
from orchard_fusion.datasets.regions import Region, fill_polygons, outlined_example
from orchard_fusion.datasets.text import beside, read_text
from orchard_models.examples import Example

Side = Annotated[int, msgspec.Meta(gt=0, le=20_000)]
Point = tuple[float, float]
Locate = Callable[[Path], Path]  # From where a photo should be to where it is.
# These name a disease, but no area. A mask is among them if it holds no pixels.
AREALESS_SHAPES = {"rectangle", "oriented_rectangle", "rotation", "cuboid", "mask"}
AREALESS_SHAPES |= {"line", "linestrip", "point", "points"}


class Shape(msgspec.Struct):
    label: str
    points: Annotated[list[Point], msgspec.Meta(min_length=1)]
    shape_type: str | None = None
    mask: bytes | None = None


class LabelMe(msgspec.Struct, rename="camel"):
    shapes: list[Shape]
    image_path: str
    image_width: Side
    image_height: Side


class RunLengths(msgspec.Struct):
    size: tuple[Side, Side]
    counts: str | list[Annotated[int, msgspec.Meta(ge=0, lt=2**31)]]


class CocoImage(msgspec.Struct):
    id: int | str
    file_name: str
    width: Side
    height: Side


class CocoCategory(msgspec.Struct):
    id: int | str
    name: str


class CocoAnnotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    segmentation: list[list[float]] | RunLengths | None = None


class Coco(msgspec.Struct):
    images: list[CocoImage]
    annotations: list[CocoAnnotation]
    categories: list[CocoCategory]


def read_annotations(path: Path, root: Path, locate: Locate) -> list[Example]:
    """The file's examples; none if it is JSON of another kind."""
    split = split_among(re.split(r"[\W\d_]+", str(path.relative_to(root).parent)))
    try:
        content = msgspec.json.decode(read_text(path))
        if isinstance(content, dict) and "shapes" in content:
            file = msgspec.convert(content, LabelMe, strict=False)
            regions = (_shape_region(shape, file) for shape in file.shapes)
            return [outlined_example(locate(beside(path, file.image_path)), regions, split)]
        if isinstance(content, dict) and "annotations" in content:
            split = split_among(re.split(r"[\W\d_]+", path.stem)) or split
            return _coco_examples(msgspec.convert(content, Coco, strict=False), path, locate, split)
    except (ValueError, OSError, RecursionError) as error:
        raise InputError(f"{path} can't be read as LabelMe or COCO: {error}") from error
    return []


def _shape_region(shape: Shape, file: LabelMe) -> Region:
    size = file.image_width, file.image_height
    match fold(shape.shape_type or "polygon"):
        case "polygon":
            return Region(shape.label, fill_polygons([shape.points], *size))
        case "circle":
            centre, rim = shape.points
            turn = np.linspace(0, 2 * math.pi, 64)
            ring = centre + math.dist(centre, rim) * np.stack([np.cos(turn), np.sin(turn)], axis=1)
            return Region(shape.label, fill_polygons([ring.tolist()], *size))
        case "mask" if shape.mask:
            canvas, (left, top) = Image.new("L", size), shape.points[0]
            canvas.paste(Image.open(io.BytesIO(shape.mask)).convert("L"), (int(left), int(top)))
            return Region(shape.label, np.asarray(canvas))
        case kind if kind in AREALESS_SHAPES:
            return Region(shape.label, None)
    raise ValueError(f"shape_type {shape.shape_type!r} is not known. Outline with polygons.")


def _coco_examples(file: Coco, path: Path, locate: Locate, split: str) -> list[Example]:
    names = {category.id: category.name for category in file.categories}
    by_image = defaultdict(list)
    for annotation in file.annotations:
        if annotation.category_id not in names:
            raise ValueError(f"category {annotation.category_id} is not among its categories.")
        by_image[annotation.image_id].append(annotation)
    return [
        outlined_example(
            locate(beside(path, image.file_name)),
            (Region(names[a.category_id], _coco_pixels(a, image)) for a in by_image[image.id]),
            split,
        )
        for image in file.images
    ]


def _coco_pixels(annotation: CocoAnnotation, image: CocoImage) -> Bytes | None:
    from pycocotools import mask as run_lengths

    outline = annotation.segmentation
    if not isinstance(outline, RunLengths):
        polygons = [polygon for polygon in outline or () if polygon]
        return fill_polygons(polygons, image.width, image.height) if polygons else None
    coded = {"size": list(outline.size), "counts": outline.counts}
    if isinstance(outline.counts, list):
        coded = run_lengths.frPyObjects(coded, *outline.size)
    pixels = np.ascontiguousarray(run_lengths.decode(coded))
    if np.count_nonzero(pixels) != run_lengths.area(coded):
        raise ValueError(f"the run lengths for {image.file_name} do not fit their size.")
    return pixels
