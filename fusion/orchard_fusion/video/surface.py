"""Unwraps a turn's views onto one map, and completes its picture.

The map is Lambert's cylindrical one: every cell stands for the same area of skin, so counting
cells measures area, and a lesion seen in many views has one place.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import cv2
import numpy as np

from orchard_fusion.arrays import Bytes, Floats
from orchard_fusion.results import Surface
from orchard_fusion.video.sphere import look_up, to_vector
from orchard_fusion.video.turn import Turn
from orchard_models.inpainting.runtime import Inpainter
from orchard_models.spec import LESION

MAP_ROWS, MAP_COLUMNS = 128, 384
MIN_FACING = 0.17  # Cosine. Skin more than 80° from the camera does not count as seen.
FACING_PREFERENCE = 30.0  # A view 20° further off has a sixth of the say.
WRAP_PX = 32

Fill = Callable[[Bytes, Bytes], Bytes]


def fill_by_opencv(picture: Bytes, hole: Bytes) -> Bytes:
    return cv2.inpaint(picture, hole.astype(np.uint8), 3, cv2.INPAINT_NS)


def fill_by_diffusion(picture: Bytes, hole: Bytes) -> Bytes:
    return _inpainter().fill(picture, hole)


@cache
def _inpainter() -> Inpainter:
    return Inpainter()


def unwrap(turn: Turn, masks: Sequence[Bytes]) -> Surface:
    """Map a finished turn, given a mask for each view. The fill never touches the map's mask."""
    cells = _cells(turn)
    colours = np.zeros((MAP_ROWS, MAP_COLUMNS, 3), np.float32)
    votes = np.zeros((max(int(mask.max()) for mask in masks) + 1, MAP_ROWS, MAP_COLUMNS))
    rows, columns = np.indices((MAP_ROWS, MAP_COLUMNS))
    for view, mask, pose in zip(turn.views, masks, turn.poses, strict=True):
        points, facing = _project(cells @ pose.T.astype(np.float32), float(turn.closeness))
        labels = look_up(mask, points, cv2.INTER_NEAREST)
        weights = np.exp(FACING_PREFERENCE * (facing - 1)) * ((facing > MIN_FACING) & (labels > 0))
        colours += look_up(view.picture, points) * weights[..., None]
        votes[labels, rows, columns] += weights
    total = votes.sum(axis=0)
    seen = total > 0
    total[~seen] = 1
    picture = (colours / total[..., None]).round().astype(np.uint8)
    return Surface(
        picture=_complete(picture, ~seen, fill_by_opencv),
        mask=_elect(votes / total, seen),
        generated=~seen,
        seen_pct=100 * float(seen.mean()),
        turned_deg=float(turn.travelled_deg()[-1]),
        closed=turn.closed,
    )


def refill(surface: Surface, fill: Fill) -> Surface:
    """The same map, with its unseen cells generated in another way."""
    return replace(surface, picture=_complete(surface.picture, surface.generated, fill))


def _cells(turn: Turn) -> Floats:
    """(rows, columns, 3) points on the fruit, about the axis that it mostly turned on."""
    poses = turn.poses
    steps = np.array([to_vector(a.T @ b) for a, b in pairwise(poses)])
    down = np.linalg.eigh(steps.T @ steps)[1][:, -1]
    down *= np.sign((poses[0] @ down) @ (0.1, 1, 0)) or 1
    sides = turn.sides()
    right = np.cross(sides[len(sides) // 2], down)
    right /= np.linalg.norm(right) + 1e-9
    front = np.cross(down, right)
    height = ((np.arange(MAP_ROWS) + 0.5) * 2 / MAP_ROWS - 1)[:, None, None]
    longitude = ((np.arange(MAP_COLUMNS) + 0.5) * 2 * np.pi / MAP_COLUMNS - np.pi)[None, :, None]
    around = np.cos(longitude) * front + np.sin(longitude) * right
    return (np.sqrt(1 - height**2) * around + height * down).astype(np.float32)


def _project(points: Floats, closeness: float) -> tuple[Floats, Floats]:
    """Where points appear within the outline, and the cosine at which the camera sees them."""
    depth = points[..., 2]
    magnified = (1 - closeness**2) ** 0.5 / (1 + closeness * depth)
    facing = -(depth + closeness) / np.sqrt(1 + closeness**2 + 2 * closeness * depth)
    return points * magnified[..., None], facing


def _elect(shares: Floats, seen: Bytes) -> Bytes:
    """Mark as many cells as the views saw lesion, the likeliest first.

    A majority vote would shrink every small lesion that the views place slightly apart.
    """
    mask = seen.astype(np.uint8)
    lesion = shares[LESION:].sum(axis=0)
    if count := round(lesion.sum()):
        chosen = np.unravel_index(np.argsort(-lesion, axis=None)[:count], mask.shape)
        mask[chosen] = LESION + shares[LESION:].argmax(axis=0)[chosen]
    return mask


def _complete(picture: Bytes, hole: Bytes, fill: Fill) -> Bytes:
    """The map's left and right edges meet, so each is context for the other."""
    if not hole.any():
        return picture
    wrapped = np.arange(-WRAP_PX, MAP_COLUMNS + WRAP_PX) % MAP_COLUMNS
    filled = fill(np.ascontiguousarray(picture[:, wrapped]), np.ascontiguousarray(hole[:, wrapped]))
    return filled[:, WRAP_PX:-WRAP_PX]
