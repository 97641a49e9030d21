"""Drawn apple leaves with their true masks, for the demo and for tests. They are no photos."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import ExifTags, Image

from orchard_fusion.arrays import Bytes, Floats
from orchard_fusion.photo import DRAWN_MARK
from orchard_models.spec import LESION

Colour = tuple[int, int, int]


class Symptom(NamedTuple):
    radius: tuple[float, float]  # Of one lesion, in half-lengths of the leaf.
    raggedness: float
    usual_pct: tuple[float, float]
    rings: tuple[tuple[float, Colour, float], ...]  # Reach from the centre, colour, opacity.


SYMPTOMS = {
    "scab": Symptom(
        (0.05, 0.14), 0.26, (3, 24), ((1.4, (128, 138, 58), 0.3), (1.05, (66, 62, 40), 0.8))
    ),
    "rust": Symptom(
        (0.03, 0.085),
        0.09,
        (1, 10),
        ((1.1, (222, 196, 58), 0.9), (0.8, (232, 132, 34), 0.9), (0.42, (172, 56, 28), 0.8)),
    ),
    "black_rot": Symptom(
        (0.028, 0.07),
        0.08,
        (1, 8),
        ((1.08, (88, 48, 52), 0.9), (0.76, (150, 100, 68), 0.9), (0.5, (200, 164, 116), 0.9)),
    ),
    "powdery_mildew": Symptom(
        (0.14, 0.34), 0.24, (15, 60), ((1.3, (176, 196, 170), 0.3), (1.02, (222, 228, 220), 0.72))
    ),
}
CONDITIONS = ("healthy", *SYMPTOMS)


def draw_leaf(
    disease: str | None, seed: int, severity_pct: float | None = None, size_px: int = 512
) -> tuple[Bytes, Bytes]:
    """An RGB picture of a leaf in one of CONDITIONS, and its mask: 0 background, 1 sound, 2 lesion.

    One seed gives the same leaf whatever its disease, whose severity is usual unless given.
    """
    rng = np.random.default_rng(seed)
    noise = _noise_maker(rng, size_px)
    green = np.array([78, 128, 62]) * rng.uniform(0.8, 1.3) + rng.normal(0, (9, 3, 14))
    background = _foliage(rng, size_px, green)
    along, across, half_length_px = _leaf_axes(rng, size_px, noise)
    inside = _outline(rng, along, across)
    blade = inside > 0
    veins = _veins(rng, along, across, noise)

    leaf = (green * (1 + 0.03 * noise(7)[..., None] * (1.6, 1, 0.6))).astype(np.float32)
    _paint(leaf, green * 0.9 + (74, 66, 46), 0.62 * veins)
    _paint(leaf, green + np.array([70, 56, 30]), 0.5 * np.exp(-np.abs(inside) * 170))
    light = _light(rng, across, veins, noise)
    mask = blade.astype(np.uint8)
    if disease and disease != "healthy":
        symptom = SYMPTOMS[disease]
        share = (rng.uniform(*symptom.usual_pct) if severity_pct is None else severity_pct) / 100
        reach = _lesion_reach(rng, symptom, blade, share, half_length_px, noise)
        grain = np.clip(1 + symptom.raggedness * noise(size_px // 3), 0, 1.2)
        for limit, colour, opacity in symptom.rings:
            cover = np.clip((limit - reach) / (1.4 * symptom.raggedness) + 0.3, 0, 1)
            _paint(leaf, np.add(colour, rng.normal(0, 6, 3)), opacity * cover * grain)
        mask[blade & (reach < 1)] = LESION

    stalk = np.clip((0.016 - np.abs(across)) * half_length_px, 0, 1) * (along < -0.9)
    _paint(background, (150, 140, 84), stalk * np.clip((along + 1.6) * 4, 0, 1))
    sheen = 110 * np.clip(light - 1.04, 0, 1)[..., None]
    _paint(background, leaf * light[..., None] + sheen, np.clip(inside * half_length_px, 0, 1))
    background += 1.5 * noise(size_px)[..., None]
    return np.clip(background, 0, 255).astype(np.uint8), mask


def save_drawn(
    path: Path,
    picture: Bytes,
    time: datetime | None = None,
    place: tuple[float, float] | None = None,
) -> None:
    """Save as a camera would, with the time and (latitude, longitude), but marked as drawn."""
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = DRAWN_MARK
    if time:
        exif[ExifTags.IFD.Exif] = {
            ExifTags.Base.DateTimeOriginal: f"{time.astimezone(UTC):%Y:%m:%d %H:%M:%S}",
            ExifTags.Base.OffsetTimeOriginal: "+00:00",
        }
    if place:
        latitude, longitude = place
        exif[ExifTags.IFD.GPSInfo] = {
            ExifTags.GPS.GPSLatitudeRef: "S" if latitude < 0 else "N",
            ExifTags.GPS.GPSLatitude: _degrees_minutes_seconds(latitude),
            ExifTags.GPS.GPSLongitudeRef: "W" if longitude < 0 else "E",
            ExifTags.GPS.GPSLongitude: _degrees_minutes_seconds(longitude),
        }
    Image.fromarray(picture).save(path, quality=92, exif=exif)


def _degrees_minutes_seconds(angle_deg: float) -> tuple[float, float, float]:
    minutes, seconds = divmod(abs(angle_deg) * 3600, 60)
    return *divmod(minutes, 60), round(seconds, 3)


Noise = Callable[[int], Floats]


def _noise_maker(rng: Generator, size_px: int) -> Noise:
    def noise(cells: int) -> Floats:
        """Smooth noise of about unit spread, with this many bumps a side."""
        coarse = rng.standard_normal((cells, cells), np.float32)
        return cv2.resize(coarse, (size_px, size_px), interpolation=cv2.INTER_CUBIC)

    return noise


def _paint(picture: Floats, colour: Colour | NDArray, opacity: Floats) -> None:
    picture += (np.asarray(colour, np.float32) - picture) * opacity[..., None]


def _foliage(rng: Generator, size_px: int, green: NDArray) -> Floats:
    """Leaves and twigs behind, out of focus."""
    side = 160
    canvas = np.full((side, side, 3), green * rng.uniform(0.2, 0.9), np.float32)
    brightness = rng.uniform(0.6, 1.3)
    for index in range(110):
        centre = rng.integers(0, side, 2).tolist()
        if index % 25 == 12:
            end = rng.integers(-side, 2 * side, 2).tolist()
            cv2.line(canvas, centre, end, (104, 88, 72), int(rng.integers(1, 5)))
        length = rng.uniform(4, 26)
        colour = green * brightness * rng.lognormal(0, 0.38) + rng.normal(0, 6, 3)
        axes = (round(length), round(length * rng.uniform(0.3, 0.6)))
        cv2.ellipse(canvas, centre, axes, rng.uniform(0, 180), 0, 360, colour.tolist(), -1)
    blurred = cv2.GaussianBlur(canvas, (0, 0), rng.uniform(1, 2.6))
    return cv2.resize(blurred, (size_px, size_px), interpolation=cv2.INTER_CUBIC)


def _leaf_axes(rng: Generator, size_px: int, noise: Noise) -> tuple[Floats, Floats, float]:
    """Each pixel's place along the midrib (base -1, tip 1) and across it; the scale in pixels."""
    half_length_px = size_px * rng.uniform(0.36, 0.45)
    centre = size_px * rng.uniform(0.46, 0.54, 2)
    rows, columns = np.indices((size_px, size_px), np.float32)
    x, y = (columns - float(centre[0])) / half_length_px, (rows - float(centre[1])) / half_length_px
    angle = rng.uniform(0, 2 * np.pi)
    cosine, sine = float(np.cos(angle)), float(np.sin(angle))
    along = x * cosine + y * sine + 0.02 * noise(5)
    across = y * cosine - x * sine + rng.uniform(-0.14, 0.14) * along**2 + 0.014 * noise(6)
    return along, across, half_length_px


def _outline(rng: Generator, along: Floats, across: Floats) -> Floats:
    """How far inside the toothed, ovate margin each pixel is; negative outside."""
    position = np.clip((along + 1) / 2, 0, 1)
    arch = np.maximum(np.sin(np.pi * position ** rng.uniform(0.78, 0.95)), 0)
    width = rng.uniform(0.52, 0.7) * arch ** (0.5 + 0.45 * position**2)
    teeth = (np.arctan2(np.abs(across), -along) * rng.uniform(9, 13)) % 1
    return np.minimum(width - np.abs(across) + 0.018 * (teeth - 0.7), 1 - np.abs(along))


def _veins(rng: Generator, along: Floats, across: Floats, noise: Noise) -> Floats:
    """0 to 1: a midrib, side veins that arch towards the tip, and the fine net between."""
    out = np.abs(across)
    midrib = np.exp(-((across / (0.011 - 0.005 * np.clip(along, -1, 1))) ** 2))
    phase = (along - 0.65 * out - 0.8 * out**2) * rng.uniform(2.6, 3.5) + 0.4 * (across > 0)
    phase += 0.05 * noise(10)
    side = np.exp(-(((phase % 1 - 0.5) / 0.026) ** 2)) * np.clip(0.8 - 0.8 * out, 0, 1)
    net = 0.16 * np.exp(-((noise(46) / 0.16) ** 2))
    return np.maximum(np.maximum(midrib, side), net)


def _light(rng: Generator, across: Floats, veins: Floats, noise: Noise) -> Floats:
    """Side light on a blade that folds at the midrib and puckers between its veins."""
    size_px = len(veins)
    height = 0.0035 * noise(9) + 0.0006 * noise(44) + 0.00022 * noise(110)
    height -= 0.012 * cv2.GaussianBlur(veins, (0, 0), size_px / 130)
    height += rng.uniform(0.02, 0.1) * np.abs(across)
    slope_y, slope_x = np.gradient(height * size_px)
    towards_y, towards_x = rng.normal(0, 0.45, 2).clip(-0.6, 0.6).tolist()
    return 1 + towards_y * slope_y + towards_x * slope_x + 0.06 * noise(3)


def _lesion_reach(
    rng: Generator,
    symptom: Symptom,
    blade: NDArray[np.bool_],
    share: float,
    half_length_px: float,
    noise: Noise,
) -> Floats:
    """Distance from the nearest lesion's centre, below 1 on just this share of the blade."""
    radius_px = np.mean(symptom.radius) * half_length_px
    count = max(1, round(share * blade.sum() / (np.pi * radius_px**2)))
    steps = np.arange(len(blade), dtype=np.float32)
    reach = np.full(blade.shape, np.inf, np.float32)
    for row, column in rng.choice(np.argwhere(blade), count).tolist():
        radius = rng.uniform(*symptom.radius) * half_length_px
        squared = ((steps - row) / radius)[:, None] ** 2 + ((steps - column) / radius) ** 2
        np.minimum(reach, squared, out=reach)
    reach = np.sqrt(reach) * np.exp(symptom.raggedness * (noise(24) + 0.6 * noise(90)))
    return reach / max(float(np.quantile(reach[blade], share)), 1e-6)
