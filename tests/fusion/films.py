"""Rendered turning fruit with a known lesion share, and clips encoded for tests and benchmarks."""

from fractions import Fraction

import av
import cv2
import numpy as np

from orchard_fusion.results import Diagnosis
from orchard_fusion.verdict import Finding
from orchard_fusion.video.clip import Frame
from orchard_fusion.video.sphere import to_rotation
from orchard_fusion.video.survey import Survey

SKIN_ROWS, SKIN_COLUMNS = 320, 640
DISTANCE = 7.0  # From the camera to the fruit, in radii: a phone at arm's length.
OBLATENESS = 0.92
ENCODER_OPTIONS = {
    "libx264": {"preset": "ultrafast"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none"},
}


class Fruit:
    """An oblate apple with streaks, lenticels and round patches of rot."""

    def __init__(self, seed, lesions=5):
        rng = np.random.default_rng(seed)
        latitude = ((np.arange(SKIN_ROWS) + 0.5) / SKIN_ROWS - 0.5)[:, None] * np.pi
        longitude = ((np.arange(SKIN_COLUMNS) + 0.5) / SKIN_COLUMNS - 0.5) * 2 * np.pi
        ring = np.cos(latitude)
        points = np.dstack(
            np.broadcast_arrays(
                ring * np.sin(longitude), np.sin(latitude), -ring * np.cos(longitude)
            )
        ).astype(np.float32)

        def noise(frequencies, waves=24):
            directions = (rng.normal(size=(3, waves)) * np.c_[frequencies]).astype(np.float32)
            phases = rng.uniform(0, 7, waves).astype(np.float32)
            return np.sin(points @ directions + phases).sum(axis=2) / np.sqrt(waves / 2)

        blush = np.clip(0.72 + 0.2 * noise([1.5] * 3) + 0.1 * noise([16, 2, 16]), 0, 1)[..., None]
        skin = blush * (172, 34, 36) + (1 - blush) * (204, 178, 74)
        skin += 45 * np.clip(noise([45] * 3, 40) - 2, 0, 0.8)[..., None]
        reach, edge = np.full(blush.shape[:2], np.inf), 1 + 0.08 * noise([9] * 3)
        for centre in rng.normal(size=(lesions, 3)):
            angle = np.arccos(np.clip(points @ (centre / np.linalg.norm(centre)), -1, 1))
            reach = np.minimum(reach, edge * angle / rng.uniform(0.15, 0.5))
        lesion = reach < 1
        rot = 0.62 + 0.35 * reach[lesion] + 0.07 * np.sin(22 * reach[lesion])
        skin[lesion] = (rot + 0.06 * noise([25] * 3)[lesion])[:, None] * (112, 66, 36)
        self.skin, self.labels = skin.astype(np.float32), (1 + lesion).astype(np.uint8)
        area = ring * np.hypot(OBLATENESS * ring, np.sin(latitude))
        self.lesion_pct = 100 * (area * lesion).sum() / (area.sum() * SKIN_COLUMNS)

    def render(self, pose, centre_px, radius_px, light, gain, side_px):
        """A picture and its true mask, in perspective, with shading and a highlight."""
        rows, columns = np.indices((side_px, side_px), np.float32)
        focal_px = radius_px * DISTANCE
        across, down = (columns - centre_px[0]) / focal_px, (rows - centre_px[1]) / focal_px
        to_ball = (pose / (1, OBLATENESS, 1)).astype(np.float32)
        rays, eye = np.dstack([across, down, np.ones_like(down)]) @ to_ball, -DISTANCE * to_ball[2]
        a, b = np.einsum("ijk,ijk->ij", rays, rays), rays @ eye
        discriminant = b**2 - a * (eye @ eye - 1)
        hit = discriminant > 0
        points = eye + rays * ((-b - np.sqrt(np.abs(discriminant))) / a)[..., None]
        x = (np.arctan2(points[..., 0], -points[..., 2]) / (2 * np.pi) + 0.5) * SKIN_COLUMNS - 0.5
        y = (np.arcsin(points[..., 1].clip(-1, 1)) / np.pi + 0.5) * SKIN_ROWS - 0.5
        skin = cv2.remap(self.skin, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        labels = cv2.remap(self.labels, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        lit = (points @ (light @ pose).astype(np.float32)).clip(0, 1)[..., None]
        picture = np.where(hit[..., None], skin * (0.5 + 0.6 * lit) + 90 * lit**120, 232)
        return (picture * gain).clip(0, 255).astype(np.uint8), labels * hit

    def turn(self, turns, frames, seed=0, side_px=256):
        """Pictures and true masks under shake, wobble, uneven speed and changing light."""
        rng = np.random.default_rng(seed)
        phases = rng.uniform(0, 7, 9)
        tilt = to_rotation([rng.uniform(-0.2, 0.2), 0, rng.uniform(-0.3, 0.3)])
        for angle in np.linspace(0, 2 * np.pi * turns, frames):
            sway = np.sin(angle * np.array([2.3, 3, 1.7, 2.9, 3.7, 1.3, 0.9, 1.1, 2.1]) + phases)
            wobble = to_rotation(sway[:3] * (0.08, 0, 0.08) + rng.normal(0, 0.006, 3))
            pose = wobble @ tilt @ to_rotation([0, angle + 0.22 * sway[1], 0])
            centre_px = side_px * (0.5 + 0.04 * sway[3:5] + rng.normal(0, 0.005, 2))
            light = np.array([0.5 * sway[6], -0.4 + 0.2 * sway[7], -1])
            radius_px, gain = side_px * (0.36 + 0.025 * sway[5]), 0.92 + 0.16 * sway[8]
            picture, mask = self.render(
                pose,
                centre_px.tolist(),
                float(radius_px),
                light / np.linalg.norm(light),
                gain,
                side_px,
            )
            yield cv2.add(picture, rng.integers(0, 6, picture.shape, np.uint8)), mask


class TrueMasks:
    """Stands in for the model, so that the error of the geometry is measured alone."""

    mask = None

    def examine(self, picture, window, is_frame=False):
        pct = lesion_pct(self.mask)
        diseases = [Finding("fruit_rot", 1.0, pct)] if pct else []
        status = "diseased" if pct else "healthy"
        return Diagnosis("", status, "fruit", pct, diseases, picture=picture, mask=self.mask), None


def lesion_pct(mask):
    return float(100 * (mask > 1).sum() / (mask > 0).sum())


def survey_with_true_masks(frames, rate=10):
    examiner = TrueMasks()
    survey = Survey(examiner, None)
    for index, (picture, examiner.mask) in enumerate(frames):
        survey.add(Frame(index / rate, picture))
    return survey.conclude()[0]


def handheld(picture, frames, seed=0):
    """The picture, shaken a little from frame to frame."""
    rng = np.random.default_rng(seed)
    height, width = picture.shape[:2]
    for index in range(frames):
        placing = cv2.getRotationMatrix2D((width / 2, height / 2), 2 * np.sin(index / 9), 1.03)
        placing[:, 2] += height * (
            0.015 * np.sin(index / np.array([5, 7])) + rng.normal(0, 0.003, 2)
        )
        yield cv2.warpAffine(picture, placing, (width, height), borderMode=cv2.BORDER_REFLECT)


def walk(pictures, dwell_frames=36, pan_frames=12):
    """Dwell on each picture, and pan to the next with motion blur."""
    for index, picture in enumerate(pictures):
        if index:
            strip, width = np.hstack([pictures[index - 1], picture]), picture.shape[1]
            for left in np.linspace(0, width, pan_frames + 2, dtype=int)[1:-1]:
                yield cv2.blur(strip[:, left : left + width], (width // pan_frames // 2 + 1, 1))
        yield from handheld(picture, dwell_frames, index)


def encode(path, frames, *, codec="libx264", rate=30, rotation=0, tags=None, options=None):
    with av.open(path, "w", options={"movflags": "faststart+use_metadata_tags"}) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(codec, rate=Fraction(rate))
        encoder = stream.codec_context
        encoder.options = options or ENCODER_OPTIONS.get(codec, {})
        if rotation:
            stream.set_display_rotation(rotation)
        for index, picture in enumerate(frames):
            if index == 0:
                encoder.height, encoder.width = picture.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
