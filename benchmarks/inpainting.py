"""The diffusion inpainter against OpenCV's on hidden patches of fruit, and the paper's t-SNE.

python -m benchmarks.inpainting PHOTOS PLOT.png  reads the val split of PHOTOS/index.csv.
It needs the `train` extra.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from orchard_fusion.arrays import Bytes, Floats, stretch
from orchard_fusion.video.surface import fill_by_diffusion, fill_by_opencv
from orchard_models.inpainting.training import PATCH_PX, draw_patches, load_fruit
from orchard_models.runtime import Model

PATCHES = 240
HOLES = {"seam": np.s_[:, 29:35], "gap": np.s_[16:48, 16:48], "rim": np.s_[:16]}
FILLS = {
    "diffusion": fill_by_diffusion,
    "OpenCV NS": fill_by_opencv,
    "OpenCV Telea": lambda p, hole: cv2.inpaint(p, hole.astype(np.uint8), 3, cv2.INPAINT_TELEA),
}


def features(model: Model, patches: Bytes) -> Floats:
    found = [model.predict(stretch(patch, model.spec.image_px)).embedding for patch in patches]
    return np.array(found) / np.linalg.norm(np.array(found), axis=1, keepdims=True)


def plot(path: Path, gaps: dict[str, Bytes], model: Model) -> None:
    """The t-SNE of what lies in the gaps."""
    found = [features(model, patches[:, *HOLES["gap"]]) for patches in gaps.values()]
    real, *generated = (
        TSNE(random_state=0).fit_transform(np.vstack(found)).reshape(len(gaps), -1, 2)
    )
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for axes, name, points in zip(figure.subplots(1, len(FILLS)), FILLS, generated, strict=True):
        axes.scatter(*real.T, s=9, color="tab:green", label="real")
        axes.scatter(*points.T, s=9, color="tab:purple", marker="x", label="generated")
        axes.set(title=name, xticks=[], yticks=[])
    figure.axes[0].legend()
    figure.savefig(path, dpi=90)


def main(photos: Path, plot_path: Path) -> None:
    torch.manual_seed(0)
    drawn = draw_patches(*load_fruit(photos, "val"), PATCHES).permute(0, 2, 3, 1)
    real = np.ascontiguousarray(((drawn + 1) * 127.5).round().byte().numpy())
    model, gaps = Model(), {"real": real}
    real_features = features(model, real)
    for shape, area in HOLES.items():
        hole = np.zeros((PATCH_PX, PATCH_PX), bool)
        hole[area] = True
        for name, fill in FILLS.items():
            started = time.perf_counter()
            filled = np.array([fill(patch * ~hole[..., None], hole) for patch in real])
            each_ms = 1000 * (time.perf_counter() - started) / PATCHES
            squared = np.square(filled[:, hole].astype(float) - real[:, hole]).mean()
            distance = 1 - (features(model, filled) * real_features).sum(axis=1).mean()
            print(
                f"{shape:5} {name:13} PSNR {10 * np.log10(255**2 / squared):.1f} dB, "
                f"feature distance {distance:.4f}, {each_ms:.1f} ms"
            )
            if shape == "gap":
                gaps[name] = filled
    plot(plot_path, gaps, model)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("plot_path", type=Path)
    main(**vars(parser.parse_args()))
