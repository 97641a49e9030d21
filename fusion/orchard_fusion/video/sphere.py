"""A fruit seen as a unit sphere, and the rotation that takes one view of it to another.

Points are in the camera's axes: x right, y down, z away. The outline is mapped onto a circle, so
an oblate or lopsided fruit becomes a sphere, and shake and distance drop out.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from orchard_fusion.arrays import Bytes, Floats, fit_mask

VIEW_PX = 128
RADIUS_PX = 62
FACING_CAMERA = np.array([0.0, 0.0, -1.0])
MATCH_REACH = 0.78  # Of the radius. Nearer the rim, skin is too foreshortened to match.
GOOD_SCORE = 0.55
MIN_OVERLAP = 0.3
MIN_SOLIDITY = 0.6  # A mask that fills less of its hull is no single fruit.
COARSE, FINE = range(2)
BAND_SIGMAS_PX = ((2.5, 10.0), (1.0, 3.5))
HUE_WEIGHTS = (1.0, 0.4)  # Video keeps little fine colour.
FAINT_LEVELS = 2.5  # Fainter marks, in grey levels, are mostly noise.
SEARCH_DEG = (range(-36, 37, 6), range(-16, 17, 2))


class Match(NamedTuple):
    rotation: Floats  # (3, 3), from the first view's points to the second's.
    score: float  # Correlation of the skin's markings, up to 1.


@dataclass(frozen=True, eq=False)
class View:
    picture: Bytes  # (VIEW_PX, VIEW_PX, 3), the fruit centred and round.
    mask: Bytes
    markings: tuple[Floats, ...]  # Coarse and fine: brightness, hue, and 1 where there is skin.


def to_rotation(vector: Floats) -> Floats:
    return cv2.Rodrigues(np.asarray(vector, float))[0]


def to_vector(rotation: Floats) -> Floats:
    return cv2.Rodrigues(rotation)[0].ravel()


def angle_deg(rotation: Floats) -> float:
    return float(np.degrees(np.linalg.norm(to_vector(rotation))))


def look_up(layer: Floats, points: Floats, interpolation: int = cv2.INTER_LINEAR) -> Floats:
    """A view's layer at (rows, columns, 3) points."""
    pixels = (points[..., :2] * RADIUS_PX + (VIEW_PX - 1) / 2).astype(np.float32)
    return cv2.remap(layer, pixels, None, interpolation)  # type: ignore[call-overload]


def make_view(picture: Bytes, mask: Bytes) -> View | None:
    """Cut the fruit out; None if the mask does not outline one."""
    mask = fit_mask(mask, picture)
    ellipse = _outline(mask)
    if ellipse is None:
        return None
    centre, axes = ellipse
    step = axes / RADIUS_PX
    placing = np.column_stack([step, centre - step @ np.full(2, (VIEW_PX - 1) / 2)])
    if (shrink := np.sqrt(np.linalg.det(step))) > 1.3:
        picture = cv2.GaussianBlur(picture, (0, 0), 0.4 * shrink)
    picture, mask = (
        cv2.warpAffine(layer, placing, (VIEW_PX, VIEW_PX), flags=flag | cv2.WARP_INVERSE_MAP)
        for layer, flag in ((picture, cv2.INTER_LINEAR), (mask, cv2.INTER_NEAREST))
    )
    return View(picture, mask, _markings(picture, mask))


def _outline(mask: Bytes) -> tuple[Floats, Floats] | None:
    """The centre, and the matrix that takes a unit circle onto the outline without turning it."""
    tissue: Bytes = (mask > 0).astype(np.uint8)
    stalk_px = 2 * int(np.sqrt(tissue.sum()) / 24) + 1
    tissue = cv2.morphologyEx(tissue, cv2.MORPH_OPEN, np.ones((stalk_px, stalk_px), np.uint8))
    contours, _ = cv2.findContours(tissue, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    contour = max(contours, key=cv2.contourArea)
    hull = cv2.moments(cv2.convexHull(contour))  # The hull bridges the bays that fingers cut.
    if hull["m00"] < 400 or cv2.contourArea(contour) < MIN_SOLIDITY * hull["m00"]:
        return None
    spread = np.array([[hull["mu20"], hull["mu11"]], [hull["mu11"], hull["mu02"]]]) / hull["m00"]
    variances, directions = np.linalg.eigh(spread)
    axes = directions @ np.diag(2 * np.sqrt(variances) + 0.5) @ directions.T
    return np.array([hull["m10"], hull["m01"]]) / hull["m00"], axes


def _markings(picture: Bytes, mask: Bytes) -> tuple[Floats, ...]:
    """What turns with the skin: local contrast, freed of the shading and glare that stay put."""
    red, green, blue = cv2.split(np.log(picture.astype(np.float32) + 24))
    skin = cv2.erode((mask > 0).astype(np.uint8), np.ones((7, 7), np.uint8)).astype(np.float32)
    layers = cv2.merge([(red + green) / 2 * skin, (red - green) * skin, skin])

    def blurred(sigma_px: float) -> Floats:
        sums = cv2.GaussianBlur(layers, (0, 0), sigma_px)
        return sums[..., :2] / (sums[..., 2:] + 1e-6)

    glare = (blue - cv2.blur(blue, (31, 31)) > 0.45) & (picture[..., 2] > 150)
    usable = skin * (cv2.dilate(glare.astype(np.uint8), np.ones((5, 5), np.uint8)) == 0)
    bands = []
    faint = FAINT_LEVELS / np.exp(cv2.blur((red + green) / 2, (9, 9)))
    for (narrow_px, wide_px), hue_weight in zip(BAND_SIGMAS_PX, HUE_WEIGHTS, strict=True):
        band = (blurred(narrow_px) - blurred(wide_px)) * usable[..., None]
        band[..., 1] *= hue_weight
        width = int(3 * wide_px) | 1
        energy = cv2.blur(band[..., 0] ** 2 + band[..., 1] ** 2, (width, width))
        bands.append(np.dstack([band / np.sqrt(energy + faint**2)[..., None], usable]))
    return tuple(bands)


class _Probes:
    """Points of one view's skin, to be found again in another."""

    def __init__(self, view: View, level: int, stride: int) -> None:
        self._level = level
        markings = view.markings[level]
        rows, columns = np.mgrid[1 : VIEW_PX - 1 : stride, 1 : VIEW_PX - 1 : stride]
        x, y = ((pixels - (VIEW_PX - 1) / 2) / RADIUS_PX for pixels in (columns, rows))
        kept = (np.hypot(x, y) < MATCH_REACH) & (markings[rows, columns, 2] > 0)
        rows, columns, x, y = rows[kept], columns[kept], x[kept], y[kept]
        z = -np.sqrt(1 - x**2 - y**2)
        self.points = np.column_stack([x, y, z]).astype(np.float32)
        self._values = markings[rows, columns, :2]
        along_x = (markings[rows, columns + 1, :2] - markings[rows, columns - 1, :2]) / 2
        along_y = (markings[rows + 1, columns, :2] - markings[rows - 1, columns, :2]) / 2
        x, y, z = x[:, None], y[:, None], z[:, None]
        # (points, layers, 3): how the markings change under a small turn about each axis.
        slopes = np.stack([-along_y * z, along_x * z, along_y * x - along_x * y], axis=-1)
        self._slopes = (RADIUS_PX * slopes).astype(np.float32).reshape(-1, 3)

    def best(self, view: View, rotations: Floats) -> Floats:
        return rotations[self._correlation(*self._find(view, rotations)).argmax()]

    def refine(self, view: View, rotation: Floats) -> Match:
        """Gauss-Newton steps, in which points that disagree, such as fingers, count for less."""
        for _ in range(10):
            found, weights = self._find(view, rotation[None])
            score = float(self._correlation(found, weights)[0])
            misfit = found[0] - self._values
            trust = weights[0] / (1 + misfit[:, 0] ** 2 + misfit[:, 1] ** 2)
            weighted = self._slopes.T * np.repeat(trust, 2)
            step = np.linalg.solve(weighted @ self._slopes + np.eye(3), weighted @ misfit.ravel())
            rotation = rotation @ to_rotation(-step / max(score, 0.5))
            if np.linalg.norm(step) < (0.004 if self._level == COARSE else 0.0007):
                break
        return Match(rotation, score)

    def _find(self, view: View, rotations: Floats) -> tuple[Floats, Floats]:
        moved = self.points @ rotations.astype(np.float32).transpose(0, 2, 1)
        found = look_up(view.markings[self._level], moved)
        facing = moved[..., 2] < -np.sqrt(1 - MATCH_REACH**2)
        return found[..., :2], (facing & (found[..., 2] > 0.99)).astype(np.float32)

    def _correlation(self, found: Floats, weights: Floats) -> Floats:
        found = (found * weights[..., None]).reshape(len(found), -1)
        energy = np.einsum("ij,ij->i", found, found) * (weights @ (self._values**2).sum(axis=1))
        enough = weights.mean(axis=1) >= MIN_OVERLAP
        return enough * (found @ self._values.ravel()) / np.sqrt(energy + 1e-6)


_NUDGES = [
    np.array([to_rotation(np.radians([x, y, 0])) for x in angles for y in angles])
    for angles in SEARCH_DEG
]


def match_views(first: View, second: View, guess: Floats, *, search: bool = False) -> Match:
    """The rotation near `guess` that best fits; with `search`, up to 36° from it."""
    coarse, fine = _Probes(first, COARSE, stride=5), _Probes(first, FINE, stride=2)
    if len(coarse.points) < 40:
        return Match(guess, 0.0)
    starts = [guess, coarse.refine(second, guess).rotation]
    if search:
        starts += [coarse.refine(second, coarse.best(second, _NUDGES[COARSE] @ guess)).rotation]
    match = fine.refine(second, fine.best(second, np.array(starts)))
    if search and match.score < GOOD_SCORE:  # An evenly coloured side has only its lenticels.
        start = _Probes(first, FINE, stride=3).best(second, _NUDGES[FINE] @ guess)
        match = max(match, fine.refine(second, start), key=lambda found: found.score)
    return match
