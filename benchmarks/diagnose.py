"""`orchard diagnose` on folders of 12 MP JPEGs, beside only decoding them with cv2.imread.

python -m benchmarks.diagnose [FOLDER]  takes a folder's own JPEGs in place of drawn ones.
"""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.measure import Run, run_command, show

ORCHARD = Path(sys.executable).with_name("orchard")
DECODE = "import cv2, pathlib, sys\nfor p in pathlib.Path(sys.argv[1]).iterdir(): cv2.imread(p)"


def draw_photos(folder: Path) -> list[Path]:
    """With a sensor's grain, so that each weighs 3 to 4 MB like a phone's."""
    import cv2
    import numpy as np

    from orchard_fusion.drawn import CONDITIONS, draw_leaf, save_drawn

    grain = np.random.default_rng(0).integers(0, 22, (3024, 4032, 3), np.uint8)
    paths = [folder / f"{condition}.jpg" for condition in CONDITIONS]
    for seed, path in enumerate(paths):
        leaf = cv2.resize(draw_leaf(path.stem, seed, size_px=1024)[0], (4032, 3024))
        save_drawn(path, cv2.add(leaf, grain))
    return paths


def fill(folder: Path, photos: list[Path], count: int) -> Path:
    folder.mkdir()
    for index in range(count):
        (folder / f"{index}.jpg").symlink_to(photos[index % len(photos)].resolve())
    return folder


def best_runs(folder: Path, repeats: int) -> tuple[Run, Run]:
    ours, peer = [ORCHARD, "diagnose", "--json", folder], [sys.executable, "-c", DECODE, folder]
    runs = [(run_command(ours), run_command(peer)) for _ in range(repeats)]
    return min(run[0] for run in runs), min(run[1] for run in runs)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if len(sys.argv) > 1:
            photos = [p for p in Path(sys.argv[1]).iterdir() if p.suffix.lower() == ".jpg"]
        else:
            with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts from its parent's.
                photos = pool.submit(draw_photos, scratch).result()
        size_mb = sum(map(os.path.getsize, photos)) / len(photos) / 1e6
        one, peer_one = best_runs(fill(scratch / "1", photos, 1), 5)
        show(
            f"diagnose: one {size_mb:.1f} MB JPEG, whole process",
            one.seconds,
            "s",
            peak_mb=one.peak_mb,
        )
        for count in (20, 200):
            ours, peer = best_runs(fill(scratch / str(count), photos, count + 1), 2)
            show(
                f"diagnose: {count} such JPEGs, start-up aside",
                count / (ours.seconds - one.seconds),
                "photos/s",
                peer=("cv2.imread", count / (peer.seconds - peer_one.seconds)),
                peak_mb=ours.peak_mb,
            )


if __name__ == "__main__":
    main()
