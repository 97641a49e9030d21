"""Follows a fruit as it turns, and closes the loop when a side comes round again."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from orchard_fusion.arrays import Floats
from orchard_fusion.video.sphere import (
    COARSE,
    FACING_CAMERA,
    GOOD_SCORE,
    View,
    angle_deg,
    match_views,
    to_rotation,
    to_vector,
)

KEY_STEP_DEG = 9.0  # A view is kept after this much turning, or half if it matches poorly.
MAX_VIEWS = 200  # Three turns or more; it bounds memory.
MIN_SCORE = 0.36  # Unrelated skin reaches about 0.25.
MIN_CLOSING_SCORE = 0.45
PATIENCE = 4  # Views in a row that may fail to match before the turn is lost.
MIN_LOOP_DEG = 200.0
MAX_DRIFT = 0.25  # Of the way turned. A close camera makes every step look larger than it is.
USUAL_CLOSENESS = 0.12  # The fruit's radius over its distance from the camera.
MAX_CLOSENESS = 0.25


class Link(NamedTuple):
    first: int
    second: int
    rotation: Floats

    def misfit_deg(self, poses: list[Floats]) -> float:
        return angle_deg(poses[self.second].T @ self.rotation @ poses[self.first])


class Turn:
    """An unbroken run of views. A pose takes the fruit's own axes to the camera's."""

    def __init__(self, view: View) -> None:
        self.views = [view]
        self.poses = [np.eye(3)]
        self.followed = 1
        self.speed_deg_s = 0.0
        self.closed = False
        self.closeness = USUAL_CLOSENESS
        self._misses = 0
        self._spin = np.zeros(3)  # Radians a second.
        self._since_key = np.eye(3)
        self._since_match_s = 0.0
        self._latest: View | None = None

    @property
    def lost(self) -> bool:
        return self._misses >= min(PATIENCE, self.followed)

    @property
    def full(self) -> bool:
        return len(self.views) >= MAX_VIEWS

    def follow(self, view: View, elapsed_s: float) -> None:
        if self.full:
            return
        self._since_match_s += elapsed_s
        guess = to_rotation(self._spin * min(self._since_match_s, 1)) @ self._since_key
        match = match_views(self.views[-1], view, guess)
        if match.score < GOOD_SCORE:
            wider = match_views(self.views[-1], view, self._since_key, search=True)
            match = max(match, wider, key=lambda found: found.score)
        if match.score < MIN_SCORE:
            self._misses += 1
            self._keep_latest()
            return
        self._spin = to_vector(match.rotation @ self._since_key.T) / max(self._since_match_s, 1e-3)
        self.speed_deg_s = float(np.degrees(np.linalg.norm(self._spin)))
        self._misses, self._since_match_s, self.followed = 0, 0.0, self.followed + 1
        self._since_key, self._latest = match.rotation, view
        if angle_deg(match.rotation) >= KEY_STEP_DEG / (1 if match.score > GOOD_SCORE else 2):
            self._keep_latest()

    def finish(self) -> None:
        """Settle the poses so that a side seen twice lands on itself.

        Near skin moves faster than the outline suggests, so every step was measured too large.
        A closed loop shows by how much, and so how close the camera was.
        """
        self._keep_latest()
        steps = [to_vector(after @ before.T) for before, after in pairwise(self.poses)]
        closing = self._closing_link()
        if closing:
            trials = np.linspace(0, MAX_CLOSENESS, 13)
            self.closed = True
            self.closeness = min(trials, key=lambda k: closing.misfit_deg(_chain(steps, k)))
        self.poses = _chain(steps, self.closeness)
        links = [
            Link(index, index + 1, after @ before.T)
            for index, (before, after) in enumerate(pairwise(self.poses))
        ]
        if closing:
            links.append(closing._replace(rotation=self._in_perspective(closing.rotation)))
            self._settle(links)
        self._settle(links + self._revisits())

    def _in_perspective(self, measured: Floats) -> Floats:
        return _true_step(to_vector(measured), self.closeness)

    def sides(self) -> Floats:
        """(views, 3): the point of the fruit that faces the camera in each view."""
        return FACING_CAMERA @ np.array(self.poses)

    def spread_deg(self) -> float:
        """The angle between the two most different sides seen."""
        return float(self._apart_deg().max())

    def travelled_deg(self) -> Floats:
        return np.concatenate([[0], np.diagonal(self._apart_deg(), 1).cumsum()])

    def _keep_latest(self) -> None:
        if self._latest:
            self.views.append(self._latest)
            self.poses.append(self._since_key @ self.poses[-1])
        self._since_key, self._latest = np.eye(3), None

    def _apart_deg(self) -> Floats:
        sides = self.sides()
        return np.degrees(np.arccos(np.clip(sides @ sides.T, -1, 1)))

    def _closing_link(self) -> Link | None:
        """The best match between two views that are a whole turn apart."""
        travelled, apart = self.travelled_deg(), self._apart_deg()
        between = travelled[None] - travelled[:, None]
        went_round = np.maximum.accumulate(np.triu(apart), axis=1) > 120
        possible = went_round & (between > MIN_LOOP_DEG) & (between < 500)
        possible &= apart < 15 + MAX_DRIFT * between
        if not possible.any():
            return None
        looks = np.array([view.markings[COARSE][::4, ::4, :2].ravel() for view in self.views])
        looks /= np.linalg.norm(looks, axis=1, keepdims=True) + 1e-6
        pairs = np.argwhere(possible)
        alike = pairs[np.argsort(-(looks @ looks.T)[possible])[:5]]
        nearest = pairs[np.argsort(apart[possible])[:2]]
        widest = pairs[np.argsort(-between[possible])[:1]]
        best, best_score = None, MIN_CLOSING_SCORE
        for first, second in np.vstack([alike, nearest, widest]).tolist():
            roll = to_vector(self.poses[second] @ self.poses[first].T) * (0, 0, 1)
            for guess in (np.eye(3), to_rotation(roll)):
                match = match_views(self.views[first], self.views[second], guess, search=True)
                if match.score > best_score:
                    best, best_score = Link(first, second, match.rotation), match.score
        return best

    def _revisits(self) -> list[Link]:
        """Tie each view to the nearest from an earlier pass over the same side."""
        travelled, apart = self.travelled_deg(), self._apart_deg()
        links = []
        for second, view in enumerate(self.views):
            earlier = np.flatnonzero(travelled < travelled[second] - 60)
            if len(earlier) and apart[second, earlier].min() < 25:
                first = int(earlier[apart[second, earlier].argmin()])
                guess = self.poses[second] @ self.poses[first].T
                match = match_views(self.views[first], view, guess, search=True)
                if match.score > MIN_CLOSING_SCORE:
                    links.append(Link(first, second, self._in_perspective(match.rotation)))
        return links

    def _settle(self, links: list[Link]) -> None:
        """Share the links' disagreement out over all poses, by least squares."""
        if len(links) < len(self.poses):
            return
        incidence = np.zeros((len(links), len(self.poses)))
        for row, link in enumerate(links):
            incidence[row, [link.first, link.second]] = -1, 1
        solver = np.linalg.pinv(incidence)
        for _ in range(4):
            misfits = [
                to_vector(self.poses[link.second].T @ link.rotation @ self.poses[link.first])
                for link in links
            ]
            nudges = solver @ np.array(misfits)
            self.poses = [pose @ to_rotation(n) for pose, n in zip(self.poses, nudges, strict=True)]


def _true_step(measured: Floats, closeness: float) -> Floats:
    """Perspective overstates a turn, but not a roll about the line of sight."""
    excess = 1 + closeness
    return to_rotation(measured / (excess, excess, 1))


def _chain(steps: list[Floats], closeness: float) -> list[Floats]:
    poses = [np.eye(3)]
    for step in steps:
        poses.append(_true_step(step, closeness) @ poses[-1])
    return poses
