"""Follows a fruit as it turns, and closes the loop when a side comes round again."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from orchard_fusion.arrays import Floats
from orchard_fusion.video.sphere import (
    COARSE,
    FACING_CAMERA,
    GOOD_SCORE,
    Match,
    View,
    angle_deg,
    match_views,
    to_rotation,
    to_vector,
)

STEP_DEG = 10.0  # Between views, and less where they do not match clearly.
CLEAR_SCORE = 0.65
SPIN_MEMORY_S = 0.15
MAX_VIEWS = 130  # About two turns at the least; it bounds memory.
MIN_SCORE = 0.36  # Unrelated skin reaches about 0.25.
MIN_EXPECTED_SCORE = 0.28
MIN_CLOSING_SCORE = 0.45
PATIENCE = 6  # Views in a row that may fail to match before the turn is lost.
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
        self.closed = False
        self.closeness = USUAL_CLOSENESS
        self._misses = 0
        self._score = 1.0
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

    @property
    def speed_deg_s(self) -> float:
        return float(np.degrees(np.linalg.norm(self._spin)))

    @property
    def step_s(self) -> float:
        """How soon the next view is needed. Faint markings match only over a small angle."""
        if self.followed == 1 or self._misses:
            return 0.0
        step_deg = STEP_DEG if self._score > CLEAR_SCORE else STEP_DEG / 2.5
        return step_deg / max(self.speed_deg_s, 1)

    def follow(self, view: View, elapsed_s: float) -> None:
        self._since_match_s += max(elapsed_s, 1e-3)
        match = self._match(view)
        if match is None and self._latest:
            self._keep_latest()
            match = self._match(view)
        if match is None:
            self._misses += 1
            return
        spin = to_vector(match.rotation @ self._since_key.T) / self._since_match_s
        weight = 1 if self.followed == 1 else min(1, self._since_match_s / SPIN_MEMORY_S)
        self._spin += weight * (spin - self._spin)
        self._misses, self._since_match_s, self.followed = 0, 0.0, self.followed + 1
        self._since_key, self._score, self._latest = match.rotation, match.score, view
        if angle_deg(match.rotation) >= (STEP_DEG if match.score > CLEAR_SCORE else STEP_DEG / 2):
            self._keep_latest()

    def _match(self, view: View) -> Match | None:
        """Expect the turn to go on as it went, and search only if it did not."""
        guess = to_rotation(self._spin * min(self._since_match_s, 1)) @ self._since_key
        match = match_views(self.views[-1], view, guess)
        if match.score < GOOD_SCORE:
            wider = match_views(self.views[-1], view, self._since_key, search=True)
            match = max(match, wider, key=lambda found: found.score)
        expected = self.followed > 1 and angle_deg(match.rotation @ guess.T) < STEP_DEG / 2
        return match if match.score >= (MIN_EXPECTED_SCORE if expected else MIN_SCORE) else None

    def finish(self) -> None:
        """Settle the poses so that a side seen twice lands on itself.

        Near skin moves faster than the outline suggests, so every step was measured too large.
        A closed loop shows by how much, and so how close the camera was.
        """
        self._keep_latest()
        steps = [to_vector(after @ before.T) for before, after in pairwise(self.poses)]
        closing = self._closing_link(_chain(steps, USUAL_CLOSENESS))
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

    def _closing_link(self, usual: list[Floats]) -> Link | None:
        """The best match between two views that are a whole turn apart, given likely poses."""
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
            expected = usual[second] @ usual[first].T
            for guess in (np.eye(3), to_rotation(to_vector(expected) * (0, 0, 1)), expected):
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
